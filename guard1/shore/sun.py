"""Where the sun stands, to about 0.1° in this century."""

import numpy as np

from guard1.shore.deployment import Deployment, Floats

# The sun's upper edge is on the horizon, with the usual refraction.
HORIZON_DEG = -0.833

_J2000_S = 946_728_000


def elevation_deg(time_s: Floats, latitude_deg: Floats, longitude_deg: Floats) -> Floats:
    """Of its middle, without refraction, from the mean elements of the earth's orbit."""
    days = (time_s - _J2000_S) / 86400
    anomaly = np.radians(357.528 + 0.9856003 * days)
    along_ecliptic = np.radians(280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    tilt = np.radians(23.439 - 4e-7 * days)
    sine = np.sin(along_ecliptic)
    declination = np.arcsin(np.sin(tilt) * sine)
    right_ascension = np.arctan2(np.cos(tilt) * sine, np.cos(along_ecliptic))
    hour_angle = np.radians(280.46062 + 360.98564737 * days + longitude_deg) - right_ascension
    latitude = np.radians(latitude_deg)
    height = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
    return np.asarray(np.degrees(np.arcsin(height.clip(-1, 1))))


def is_day(deployment: Deployment, time_s: Floats) -> Floats:
    """1 from sunrise to sunset at the site, 0 by night, and NaN where the position is not known."""
    elevation = elevation_deg(time_s, *deployment.position(time_s))
    return np.where(np.isnan(elevation), np.nan, elevation > HORIZON_DEG)


def has_position(deployment: Deployment) -> bool:
    return bool(np.isfinite(deployment.position(np.zeros(1))).all())
