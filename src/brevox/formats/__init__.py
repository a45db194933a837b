"""Files that users bring and take away. Import each format from its own module."""
