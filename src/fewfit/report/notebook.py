"""A model's report inside a notebook."""

import html

from fewfit.classifier.classifier import Classifier
from fewfit.report.model import fit_report


def notebook_html(model: Classifier) -> str:
    """A frame keeps the report's styles and the notebook's apart."""
    # Without a base of its own, a link within the page would load the notebook into the frame.
    page = fit_report(model, "model").replace("<head>", '<head><base href="about:srcdoc">', 1)
    # A file's name need not be valid Unicode, and a notebook's file must be.
    page = page.encode(errors="backslashreplace").decode()
    return (
        '<iframe sandbox title="fewfit report" style="width:100%;height:720px;border:0" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
