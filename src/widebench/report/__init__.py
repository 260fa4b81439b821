"""What people read: the verdict, tables, figures and the page."""
