"""The page of `backplane profile --html`, in Firefox."""

import tempfile

from browser import headless_browser
from command_test import CommandTest
from hostile_names import HOSTILE_NAMES, hostile_model
from whole_conformance import SIM

TWO_DEVICES = """
m (float[64, 64] a) => (float[64, 64] y) {
    [square] s = Mul (a, a)  [product] p = MatMul (s, a)  [sum] y = Add (p, p)
}"""


class Page(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(
            headless_browser(cls.enterClassContext(tempfile.TemporaryDirectory()))
        )

    def open(self, model, *words):
        report = self.report("profile", self.model(model), "--runs", "5", "--html", "page.html", *words)
        self.browser.get((self.folder / "page.html").as_uri())
        return report

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return "\n".join(element.text for element in self.all(selector))

    def picture(self):
        return self.browser.execute_script("return document.getElementById('timeline').toDataURL()")

    def test_it_shows_the_timeline_the_roofline_memory_and_placement(self):
        report = self.open(TWO_DEVICES, "--plugin-path", SIM, "--device", "sim")
        self.assertEqual(self.browser.execute_script("return performance.getEntriesByType('resource')"), [])
        self.assertLessEqual(
            {"run", "import", "compile", "compute", "copy"}, {*self.text("#kinds span").split()}
        )
        with_rates = [each for each in report["operations"] if each.get("gflops")]
        self.assertEqual(len(self.all("#roofline circle")), len(with_rates))
        self.assertTrue(self.all("#roofline circle") and self.all("#roofline polyline"))
        self.assertIn("allocated on sim:0", self.text("#memory"))
        self.assertGreaterEqual(len(self.all("#memory polyline")), 2)
        placed = {row.text.split()[0]: row.text for row in self.all("#placement tbody tr")}
        self.assertRegex(placed["cpu:0"], "product$")
        self.assertRegex(placed["sim:0"], "(?s)stand-in.*(square, sum|sum, square)$")
        self.assertTrue(self.all("#compile tbody tr") and self.all("#copies tbody tr"))
        self.assertNotRegex(self.text("main"), "NaN|undefined|null")

    def test_the_controls_work(self):
        self.open(TWO_DEVICES, "--plugin-path", SIM, "--device", "sim", "--no-measure")
        self.assertIn("roof unknown", self.text("#roofline"))
        whole = self.picture()
        self.all("#show-run")[0].click()
        self.assertNotEqual(self.picture(), whole)
        self.all("#show-all")[0].click()
        self.assertEqual(self.picture(), whole)
        self.all("#timeline")[0].send_keys("+")
        self.assertNotEqual(self.picture(), whole)
        self.all("#filter")[0].send_keys("SQUARE")
        self.assertEqual(self.text("#operations tbody td:last-child"), "square")

    def test_names_stay_text(self):
        self.open(hostile_model(), "--no-measure")
        self.assertEqual(self.browser.title, "Backplane profile")
        self.assertEqual((len(self.all("script")), self.all("img")), (2, []))
        shown = self.text("#operations")
        for name in HOSTILE_NAMES[:3]:
            self.assertIn(name, shown)
        self.assertIn("\\u202e", shown)

    def test_a_model_that_computes_nothing_has_a_page(self):
        self.open("m (float[2] x) => (int64[1] y) { y = Shape (x) }", "--no-measure")
        self.assertIn("Runs", self.text("#figures"))
        self.assertEqual(self.text("#operations"), "None.")
        self.assertNotRegex(self.text("main"), "NaN|undefined|null")
