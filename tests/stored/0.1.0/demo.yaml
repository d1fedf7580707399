# The instrument of `guard1 demo`: a mooring that halts between shots. `guard1 init` writes a commented file.
data_folder: data

mission:
  start: 2026-06-01
  end: 2026-06-02
shooting:
  interval: 5 min
analysis:
  interval: 1 h

camera:
  driver: chdk
  focus_mm: 600
  power_pin: 23
lamp:
  pin: 18
light_sensor:
  driver: bh1750
depth_sensor:
  driver: ms5837
leak_probe:
  pin: 24
battery:
  capacity_wh: 100
  monitor:
    driver: ina219
    discharge_v: [13.4, 13.1, 12.8, 11.5]
timer:
  driver: witty-pi-4

# The modem is in a buoy above the camera.
telemetry:
  instrument_id: 1
modem:
  driver: iridium
  port: /dev/ttyUSB0
  when: always
  power_pin: 25

# These describe the simulated sea, and fit no real camera.
calibration:
  field_of_view_deg: 54
  port: flat
  daylight: {near_m: 0.2, far_m: 1.5}
  lamp: {near_m: 0.2, far_m: 1.5}
metadata:
  deployment_id: guard1-demo
  title: Simulated mooring in the Ligurian Sea
  summary: Gelatinous zooplankton counted by an emulated camera in a simulated sea. These are not observations.
  institution: guard1 project
  project: guard1 demo
  contact_name: guard1 project
  contact_email: demo@example.org
  license: CC0-1.0
  latitude: 43.79
  longitude: 9.16
  depth_m: 20
