"""Make docs/images/report.png: the top of the demo's report, as Chromium shows it.

python scripts/report_picture.py
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/report.png"
WIDTH_PX = 1180


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        for arguments in ("demo --out demo", "report demo --out report.html"):
            subprocess.run([sys.executable, "-m", "guard1", *arguments.split()], cwd=scratch, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH_PX, "height": 800})
        page.goto(Path(scratch, "report.html").as_uri())
        last = page.locator("#day-by-hour").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH_PX, "height": last["y"] + last["height"] + 14}
        picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True)))
    picture.save(PICTURE, optimize=True)
    print(PICTURE)


if __name__ == "__main__":
    main()
