"""A headless Firefox. tools/test links its environment, which has Selenium too, to build/browser."""

import contextlib
import os
import site
from pathlib import Path

ENVIRONMENT = Path(os.environ["TEST_BUILD_FOLDER"]) / "browser"


@contextlib.contextmanager
def headless_browser(home):
    """Gives Selenium's driver."""
    site.addsitedir(str(ENVIRONMENT / "lib/python3.11/site-packages"))
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = str(ENVIRONMENT / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    # It would look for updates and the like.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    variables = os.environ | {"HOME": str(home), "LD_LIBRARY_PATH": str(ENVIRONMENT / "lib")}
    service = webdriver.FirefoxService(str(ENVIRONMENT / "bin/geckodriver"), env=variables)
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1280, 1000)
        yield driver
