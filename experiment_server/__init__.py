"""The web server that participants meet, and the database of their answers."""
