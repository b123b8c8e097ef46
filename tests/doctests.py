"""Read the sections of a public docstring, and run its example."""

import doctest
import inspect
import re


def section(thing, heading):
    found = re.search(rf"^{heading}:\n((?: +.*\n|\n)+)", f"{inspect.getdoc(thing)}\n", re.M)
    return found[1] if found else ""


def run_example(thing):
    example = section(thing, "Example")
    test = doctest.DocTestParser().get_doctest(example, {}, thing.__name__, None, None)
    assert test.examples
    assert not any(doctest.SKIP in example.options for example in test.examples)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not outcome.failed, "".join(report)
