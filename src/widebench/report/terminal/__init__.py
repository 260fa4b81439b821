"""What a terminal shows: messages, progress and tables."""
