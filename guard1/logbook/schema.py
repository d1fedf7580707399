"""The tables of log.sqlite. Rows are ordered by their ids, never by the clock."""

from guard1.records import FEATURE_NAMES

DATABASE_NAME = "log.sqlite"
FORMAT_VERSION = 1
# Matches the frames that an instrument stores beside its log: images/DAY/HHMMSS-MARK.
STORED_IMAGES = "images/????-??-??/??????-????????????*"
# The row of the state table that holds the spare copy of the outbox.
OUTBOX_STATE_NAME = "outbox"

SCHEMA = f"""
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
