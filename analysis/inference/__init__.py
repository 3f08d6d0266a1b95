"""What the fits of any analysis share. Importing this package needs no pandas."""
