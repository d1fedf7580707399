# A mooring: the board wakes for each shot, lights the lamp when it is dark, and halts again.
# Times are UTC, pins are BCM GPIO numbers, and paths start from this file's folder.
# Remove the section of any device that is not fitted. docs/configuration.md lists every key.

data_folder: data              # the log and the images; the service writes only to /var/lib/guard1

mission:                       # without a start it begins at once; with an end, it can pace itself to last
  # start: 2030-05-01 12:00
  # end: 2031-05-01 12:00

shooting:
  interval: 5 min
  # windows: [18:00-06:00]     # only at these times of day
  # bloom:                     # shoot faster while the last frames average this many animals
  #   count_per_frame: 3
  #   interval: 1 min

analysis:
  interval: 1 h                # how often the images are collected and counted

camera:
  driver: chdk                 # a Canon with CHDK, on USB; or picamera or usb, with no power_pin
  mode: triggered              # or autonomous: the camera times itself and uses its flash, with no lamp
  power_pin: 23                # high powers the camera; it is off between wakes
  image_size: medium           # about 2 megapixels; or small or large
  zoom_step: 0                 # 0 is the widest
  focus_mm: 600                # fixed, because autofocus finds nothing to hold in open water
  exposure:                    # as the light fails: a longer exposure, then more ISO, then a wider aperture
    longest: 1/60 s
    base_iso: 100
    max_iso: 800
    f_number: 5.6
    widest_f_number: 2.8
    flash: yes                 # the last resort, also when the lamp has failed

lamp:
  pin: 18                      # high is on; fit a pull-down resistor
  on_below_lux: 50
  off_above_lux: 100
  warm_up: 200 ms
  max_on: 15 s                 # a hard cap for each shot

light_sensor:
  driver: bh1750               # or tsl2591, or comparator with a pin

depth_sensor:
  driver: ms5837               # the 30BA, good to 287 m

leak_probe:
  pin: 24
  wet_when: high

battery:
  capacity_wh: 3000            # usable, in cold water
  monitor:
    driver: ina219
    shunt_ohm: 0.1
    discharge_v: [13.4, 13.1, 12.8, 11.5]   # four LiFePO4 cells, at even steps from full to empty, where it stops

timer:
  driver: witty-pi-4           # or rtc, external or resident
  maintenance_pin: 26          # a magnet on a reed switch to ground keeps the board up, and raises the hotspot

storage:
  capacity_gb: 50              # free on the board's card
  frame_kb: 400                # a guess at a typical image; `guard1 check` uses the size of a real one
  sample_share: 0.02           # a random sample that is kept when the card fills

power:                         # rough figures for a Pi Zero 2 W: `guard1 plan --bench` gives your own
  board_idle_w: 0.6
  board_busy_w: 1.8
  board_halted_w: 0.01
  camera_w: 1.5
  lamp_w: 10
  boot: 25 s
  camera_start: 4 s
  shot: 2 s
  analysis_per_frame: 1 s
  dark_share: 0.5              # of the shots, those that need the lamp

# With a surface buoy, counts and alerts can be sent ashore: see docs/telemetry.md.
# telemetry:
#   instrument_id: 1
#   alerts: {bloom_per_frame: 2}
# modem:
#   driver: iridium            # or sim800-http, sim800-sms or nm3
#   port: /dev/ttyUSB0
#   when: always
#   power_pin: 25

# Counts become individuals per m³ only with your own measurements. They can be added after recovery.
# calibration:
#   field_of_view_deg: 54      # across the frame's width, in air
#   port: flat                 # or dome
#   daylight: {near_m: 0.2, far_m: 1.5}
#   lamp: {near_m: 0.2, far_m: 0.8 +- 0.1}   # a stated doubt enters the intervals
# metadata:
#   deployment_id: site-2030
#   latitude: 43.79
#   longitude: 9.16
