# The bench: no hardware. Images that appear in a folder are moved into the log and counted.
# Paths start from this file's folder. docs/configuration.md lists every key.

data_folder: data              # the log and the images

camera:
  driver: folder
  folder: incoming             # make it, and put JPEG, PNG or TIFF files in it
  keep_originals: no           # yes leaves them there after they are stored

camera_time_zone: UTC          # of the times in the images, such as +02:00 or Europe/Rome

analysis:
  interval: 1 min              # how often the folder is looked at

recognition:
  model: cascade               # or ensemble; model_file names one from `guard1 train`
  # polarity: dark             # for animals that are darker than the water
