import io
import sys
import threading

from fewfit.cli.shared import show
from fewfit.cli.terminal import printing_text
from fewfit.inputs.writing import table_writer
from fewfit.progress import log

NAME = "\x1b[31m飞机\r\x9b\u202e"


def pipe(monkeypatch, name):
    monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    return getattr(sys, name).buffer


def test_results_and_notes_spell_out_what_a_terminal_would_obey_or_cannot_show(monkeypatch):
    pipes = [pipe(monkeypatch, name) for name in ("stdout", "stderr")]
    with printing_text():
        show(False, {}, f"{NAME} é \udcff")
        log.warning("%s é \udcff", NAME)
    expected = r"\x1b[31m\u98de\u673a\r\x9b\u202e é \udcff"
    assert [each.getvalue().decode("cp1252").strip() for each in pipes] == [expected] * 2


def test_a_table_goes_down_a_pipe_as_utf8(monkeypatch):
    output = pipe(monkeypatch, "stdout")
    with printing_text(), table_writer(None, ["label"]) as write_row:
        write_row(["\x1b飞机"])
    assert output.getvalue().decode().split() == ["label", r"\x1b飞机"]


def test_what_a_librarys_thread_prints_stays_out_of_the_results(capsys):
    with printing_text():
        (thread := threading.Thread(target=print, args=["news"])).start()
        thread.join()
        print("result")
    assert tuple(capsys.readouterr()) == ("result\n", "news\n")
