"""The tables of log.sqlite. Rows are ordered by their ids, never by the clock."""

import sqlite3

from guard1.records import FEATURE_NAMES

DATABASE_NAME = "log.sqlite"
CSV_NAME = "counts.csv"
RECOVERY_NAME = "recovery.yaml"
# Only a simulation writes this.
TRUTH_NAME = "truth.csv"
# Matches the frames that an instrument stores beside its log: images/DAY/HHMMSS-MARK.
STORED_IMAGES = "images/????-??-??/??????-????????????*"

# A connection to one log: the current one, or what could be read of one that was set aside.
Log = sqlite3.Connection

# Every log starts as format 1, and `migrations` brings it up to date. So old and new logs have the same layout.
FORMAT_1 = f"""
CREATE TABLE log (
    generation TEXT NOT NULL,       -- random; a log started after damage has another
    origin TEXT NOT NULL            -- 'instrument' or 'process'
);
CREATE TABLE runs (                 -- a row whenever the software, the settings or the model change
    id INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    version TEXT NOT NULL,
    config TEXT NOT NULL,           -- JSON
    model_sha256 TEXT NOT NULL,
    model_card TEXT NOT NULL        -- JSON
);
CREATE TABLE frames (               -- a row when the image is safe
    id INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    time_source TEXT NOT NULL,
    file TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    image TEXT,
    lighting TEXT NOT NULL,
    light_lux REAL,
    exposure_s REAL,
    iso REAL,
    depth_m REAL,
    interval_s REAL
);
CREATE INDEX frames_by_content ON frames (substr(sha256, 1, 12));
CREATE TABLE results (              -- a row when the frame is analysed, in the order of frames
    frame_id INTEGER PRIMARY KEY REFERENCES frames,
    run_id INTEGER NOT NULL REFERENCES runs,
    count INTEGER,                  -- NULL for a frame that could not be judged
    unknowns INTEGER NOT NULL,
    rejected INTEGER NOT NULL,      -- all of them, also where rois holds a sample
    static INTEGER NOT NULL,
    taxa TEXT NOT NULL,             -- JSON: the count by label
    flags TEXT NOT NULL,            -- separated by spaces; empty for a good frame
    width_px INTEGER,
    height_px INTEGER,
    brightness_grey REAL,
    saturated_share REAL,
    noise_grey REAL,
    sharpness REAL,
    particles INTEGER
);
CREATE TABLE totals (               -- results summed by their flags, so that a status costs the same at any age
    flags TEXT PRIMARY KEY,
    frames INTEGER NOT NULL,
    judged INTEGER NOT NULL,
    count INTEGER NOT NULL,
    unknowns INTEGER NOT NULL,
    earliest_s REAL NOT NULL,
    latest_s REAL NOT NULL,
    last_frame_id INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TRIGGER keep_totals AFTER INSERT ON results BEGIN
    INSERT INTO totals
    SELECT new.flags, 1, new.count NOTNULL, coalesce(new.count, 0), iif(new.count ISNULL, 0, new.unknowns),
        time_s, time_s, id
    FROM frames WHERE id = new.frame_id
    ON CONFLICT DO UPDATE SET
        frames = frames + 1, judged = judged + excluded.judged, count = count + excluded.count,
        unknowns = unknowns + excluded.unknowns, earliest_s = min(earliest_s, excluded.earliest_s),
        latest_s = max(latest_s, excluded.latest_s), last_frame_id = max(last_frame_id, excluded.last_frame_id);
END;
CREATE TABLE rois (
    frame_id INTEGER NOT NULL REFERENCES frames,
    number INTEGER NOT NULL,        -- from 1 in each frame
    label TEXT NOT NULL,
    verdict TEXT NOT NULL,
    score REAL NOT NULL,
    ensemble_score REAL,
    weight REAL NOT NULL,
    left_px INTEGER NOT NULL,       -- the box, in the original image
    top_px INTEGER NOT NULL,
    width_px INTEGER NOT NULL,
    height_px INTEGER NOT NULL,
    crop TEXT,                      -- relative to the deployment folder
    {", ".join(f"{name} REAL" for name in FEATURE_NAMES)},
    PRIMARY KEY (frame_id, number)
) WITHOUT ROWID;
CREATE TABLE readings (
    id INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    name TEXT NOT NULL,             -- with its unit, such as battery_v
    value REAL NOT NULL
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE TABLE shots (                -- what was known of each shot whose image is still on the camera
    file TEXT PRIMARY KEY,
    notes BLOB NOT NULL             -- JSON
) WITHOUT ROWID;
CREATE TABLE left_on_camera (       -- stored images whose originals stay where they are
    file TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    modified_s REAL NOT NULL,
    PRIMARY KEY (file, size_bytes, modified_s)
) WITHOUT ROWID;
CREATE TABLE state (                -- what must survive a restart; it commits with the rows that it describes
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
) WITHOUT ROWID;
"""

# The tables whose rows carry a checksum since format 2. It is empty in rows that format 1 wrote.
_CHECKSUMMED = ("log", "runs", "frames", "results", "totals", "readings", "events", "shots", "state")

FORMAT_2 = f"""
ALTER TABLE log ADD format INTEGER;             -- repeats user_version, so that damage is not taken for a later release
ALTER TABLE log ADD schema_checksum INTEGER;
ALTER TABLE log ADD frames INTEGER;             -- how many rows the table of frames should have
ALTER TABLE log ADD earlier_logs INTEGER;       -- how many damaged logs this one has taken over from
{"".join(f"ALTER TABLE {table} ADD checksum INTEGER;" for table in _CHECKSUMMED)}
ALTER TABLE rois ADD body_length_px REAL;       -- without tentacles, in the original image. Rejects have none
ALTER TABLE rois ADD body_width_px REAL;
DROP TRIGGER keep_totals;
CREATE TABLE stored_files (         -- the images of counted frames, and crops: what a filling disk may shrink or delete
    kind TEXT NOT NULL,
    path TEXT NOT NULL,
    sha256 TEXT,                    -- of the original image, where it is known
    ticket REAL,                    -- from 0 to 1. Images with the lowest tickets are the protected sample
    frame_id INTEGER,               -- NULL for a file of a log that was set aside
    checksum INTEGER,
    PRIMARY KEY (kind, path)
) WITHOUT ROWID;
CREATE TABLE earlier_images (       -- those of the logs that were set aside, so that none is collected again
    mark TEXT PRIMARY KEY
) WITHOUT ROWID;
CREATE TABLE uncollected (          -- files that the camera could not give
    file TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    modified_s REAL NOT NULL,
    tries INTEGER NOT NULL,
    tried_s REAL NOT NULL,
    checksum INTEGER,
    PRIMARY KEY (file, size_bytes, modified_s)
) WITHOUT ROWID;
"""
