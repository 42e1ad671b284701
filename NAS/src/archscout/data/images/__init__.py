"""Image files and arrays become pixels of one shape. Pillow is imported only where an image needs it."""
