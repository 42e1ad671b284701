"""Takes imgs/report.png, the top of a run's report. Needs chromium on the PATH.

python scripts/report_screenshot.py RUN
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import archscout

PICTURE = Path(__file__).parents[1] / "imgs" / "report.png"

if __name__ == "__main__":
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1160, "height": 800})
        page.goto(archscout.report(sys.argv[1]).as_uri())
        # It ends with the drawing. Further down, the page names the run's folder.
        drawing = page.locator(".architecture").first.bounding_box()
        top = {"x": 0, "y": 0, "width": 1160, "height": drawing["y"] + drawing["height"] + 12}
        page.screenshot(path=PICTURE, full_page=True, clip=top)
