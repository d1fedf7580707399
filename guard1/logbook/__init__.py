"""The deployment folder: the database, the images and counts.csv."""
