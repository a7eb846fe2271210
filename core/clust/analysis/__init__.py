"""What can be said about items and clusters once they are found."""
