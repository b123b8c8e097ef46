"""Private search against BM25 over the clear text, with its traffic and time, on loopback.

    python benchmarks/pir_search.py Translation-en [--schemes lwe dpf] [--queries 200]

The corpus is Debian's package descriptions. After `apt-get update -o Acquire::Languages=en`:

    /usr/lib/apt/apt-helper cat-file /var/lib/apt/lists/*m_main_i18n_Translation-en* >Translation-en

Each query is two to six words of a random description: a run of its first line, a run of its text,
or words picked from all over it. Common words stay in. The first 30 are also typed into the
reader's page, which needs Debian's chromium and Playwright.
"""

import argparse
import contextlib
import heapq
import math
import random
import re
import shutil
import statistics
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from pir_fetch import serving, timed
from playwright.sync_api import sync_playwright

import hideleaf
from hideleaf.pir._sizes import in_units

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
# From pressing the button until the hits are painted.
SEARCH = """async (query) => {
  const [bar, started] = [document.querySelector("#bar"), performance.now()];
  document.querySelector("#query").value = query;
  document.querySelector("#searching button").click();
  await new Promise((done) => new MutationObserver(() => bar.hidden && done()).observe(bar, {
    attributes: true,
  }));
  await new Promise(requestAnimationFrame);
  const ids = [...document.querySelectorAll("li bdi")].map((each) => each.textContent);
  return [(performance.now() - started) / 1000, ids];
}"""


def descriptions(path):
    documents = {}
    for stanza in path.read_text("utf-8").strip().split("\n\n"):
        name, text = re.match(r"Package: (.*?)\n.*?Description-en: (.*)", stanza, re.S).groups()
        documents[name] = text.replace("\n .\n", "\n\n").replace("\n ", "\n")
    return documents


def tokens(text):
    return re.findall(r"[^\W_]+", text.lower())


class ClearBm25:
    """The textbook ranking, which shares no code with the product."""

    def __init__(self, documents):
        self.postings, self.lengths = defaultdict(dict), {}
        for name, text in documents.items():
            self.lengths[name] = len(words := tokens(text))
            for word, count in Counter(words).items():
                self.postings[word][name] = count
        self.mean = statistics.mean(self.lengths.values())

    def scores(self, query):
        scores = Counter()
        for word in dict.fromkeys(tokens(query)):
            having = self.postings[word]
            idf = math.log(1 + (len(self.lengths) - len(having) + 0.5) / (len(having) + 0.5))
            for name, tf in having.items():
                norm = 1.2 * (0.25 + 0.75 * self.lengths[name] / self.mean)
                scores[name] += idf * tf * 2.2 / (tf + norm)
        return scores


def queries(documents, count):
    generator, texts, made = random.Random(0), list(documents.values()), []
    while len(made) < count:
        text, size, kind = generator.choice(texts), generator.randint(2, 6), len(made) % 3
        words = tokens(text if kind else text.partition("\n")[0])
        if len(words) >= size:
            start = generator.randint(0, len(words) - size)
            run = generator.sample(words, size) if kind == 2 else words[start : start + size]
            made.append(" ".join(run))
    return made


def in_chromium(servers, asked, results):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, requests = browser.new_page(), []
        page.on("request", lambda sent: requests.append(sent))
        page.goto(servers[0])
        for second in servers[1:]:
            page.fill("#second", second)
            page.click("#pairing button")
        page.wait_for_selector("#query")
        cold, _ = page.evaluate(SEARCH, "no such wordsqx")
        sizes = [sent.sizes() for sent in requests]
        received = sum(each["responseBodySize"] + each["responseHeadersSize"] for each in sizes)
        page.reload()
        page.wait_for_selector("#query")
        seconds, same, traffic = [], 0, set()
        for query, result in zip(asked, results, strict=False):
            requests.clear()
            spent, ids = page.evaluate(SEARCH, query)
            seconds.append(spent)
            same += ids == [hit.id for hit in result.hits]
            traffic.add(tuple((each.url, len(each.post_data_buffer or b"")) for each in requests))
    return (
        f"  Chromium: the page and a first search receive {in_units(received)}, in {cold:.2f} s. "
        f"Later: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s; "
        f"{len(traffic)} pattern(s) of requests; Python's hits for {same} of {len(asked)}."
    )


def measure(documents, asked, clear, scheme, scratch):
    database = scratch / f"{scheme}.pir"
    source = {name: text.encode() for name, text in documents.items()}
    building, built = timed(
        hideleaf.pir.build, source, output=database, scheme=scheme, search=True, size_classes=True
    )
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serving(database))]
        if built.servers == 2:
            servers.append(stack.enter_context(serving(database, "--allow-origin", servers[0])))
        options = {"server": servers, "cache": scratch / scheme, "publisher": built.publisher}
        first = hideleaf.pir.search("no such wordsqx", **options)
        runs = [timed(hideleaf.pir.search, query, **options) for query in asked]
        seconds, results = zip(*runs, strict=True)
        browsing = in_chromium(servers, asked[:30], results)
    (traffic,) = {(each.requests, each.upload_bytes, each.download_bytes) for each in results}
    shared, as_good = [], []
    for result, scores in zip(results, clear, strict=True):
        best = heapq.nlargest(10, scores, key=scores.get)
        found = [hit.id for hit in result.hits]
        shared.append(10 * len({*found} & {*best}) / len(best))
        as_good.append(10 * sum(scores[n] > scores[best[-1]] - 1e-9 for n in found) / len(best))
    print(
        f"{scheme}: built in {building:.1f} s. Of the clear top 10, {statistics.mean(shared):.2f} "
        f"shared; {statistics.mean(as_good):.2f} counting ties; at worst {min(as_good):.0f}; "
        f"{statistics.mean(each.exact for each in results):.0%} exact.\n"
        f"  First search receives {in_units(first.download_bytes)}. Each later one: {traffic[0]} "
        f"requests, sends {in_units(traffic[1])}, receives {in_units(traffic[2])}, median "
        f"{statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s.\n"
        f"{browsing}\n"
        f"  To fetch: {in_units(built.hint_bytes + built.index_bytes)} once, then for each class"
    )
    for each in built.size_classes:
        sent, received = in_units(each.upload_bytes), in_units(each.download_bytes)
        print(f"    {each.documents:,} documents: sends {sent}, receives {received}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--schemes", nargs="+", default=["lwe", "dpf"])
    parser.add_argument("--queries", type=int, default=200)
    arguments = parser.parse_args()
    documents = descriptions(arguments.corpus)
    print(f"{len(documents):,} documents, {in_units(sum(map(len, documents.values())))}")
    asked, oracle = queries(documents, arguments.queries), ClearBm25(documents)
    clear = [dict(oracle.scores(query).most_common(2000)) for query in asked]
    with tempfile.TemporaryDirectory() as scratch:
        for scheme in arguments.schemes:
            measure(documents, asked, [Counter(each) for each in clear], scheme, Path(scratch))


if __name__ == "__main__":
    main()
