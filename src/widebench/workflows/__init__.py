"""The public interface: each file joins the other folders for one job."""
