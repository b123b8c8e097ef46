"""The public surface, as lists of facts. A later release may add facts, and may drop none."""

import contextlib
import dataclasses
import importlib
import inspect
import json
import shlex
import shutil
import socket
import typing
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from unittest import mock

import typer
from typer.testing import CliRunner

import hideleaf
from hideleaf.cli import app
from promises import FROZEN, needs
from promises.files import ITEMS, KEY

MODULES = ("", ".catalog", ".edge", ".guard", ".joint", ".ocean", ".pir", ".sklearn")
SPECIAL_METHODS = ("__enter__", "__exit__")


def parts():
    found = {f"python-hideleaf{name}": partial(python, f"hideleaf{name}") for name in MODULES}
    found |= {f"json-{name}": partial(json_of, line) for name, line in COMMANDS.items()}
    found |= {f"result-train-{name}": partial(training_result, name) for name in ("linear", "tree")}
    return found | {"commands": commands} | {take.__name__.replace("_", "-"): take for take in RUNS}


def observe(release, name):
    """Return one part's facts, working on a copy of the release's files."""
    shutil.copytree(release, ".", dirs_exist_ok=True)
    shutil.copy(FROZEN / "hashed-1" / "test.key", "owner.key")
    return sorted(set(parts()[name]()))


def broken(pinned, found):
    """Return the facts that are gone, and the new demands on what was already there."""
    pinned, found = set(pinned), set(found)
    demands = {fact for fact in found - pinned if " requires " in fact}
    # To stop requiring something breaks no caller.
    lost = {fact for fact in pinned - found if " requires " not in fact}
    return sorted(lost | {fact for fact in demands if fact.partition(" requires ")[0] in pinned})


def python(module_name):
    module = importlib.import_module(module_name)
    for name in module.__all__:
        thing = getattr(module, name)
        yield name
        if not inspect.isclass(thing):
            yield from parameters(name, thing)
            continue
        if issubclass(thing, Exception):
            bases = [base.__name__ for base in thing.__mro__[1:] if base.__name__ in module.__all__]
            yield from (f"{name} is a {base}" for base in bases)
        elif dataclasses.is_dataclass(thing):
            yield from fields(name, thing)
        else:
            yield from parameters(name, thing)
        yield from members(name, thing)


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name == "self" or each.kind is each.VAR_POSITIONAL:
            continue
        if each.kind is each.VAR_KEYWORD:
            # The reader's keywords are declared as `Unpack[a TypedDict]`.
            for options in typing.get_args(each.annotation):
                yield from (f"{name} takes {keyword}=" for keyword in options.__annotations__)
            continue
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} at {place}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name}="
        if each.default is each.empty:
            yield f"{name} requires {each.name}"


def family(kind):
    return [kind, *(each for child in kind.__subclasses__() for each in family(child))]


def members(name, kind):
    """Yield the methods and properties that hideleaf itself gives a class."""
    owners = [each for each in (*kind.__mro__, *family(kind)) if "hideleaf" in each.__module__]
    for member, value in (item for owner in owners for item in vars(owner).items()):
        public = not member.startswith("_") or member in SPECIAL_METHODS
        # scikit-learn makes the `set_*_request` methods, which are neither.
        if public and (inspect.isfunction(value) or isinstance(value, property)):
            yield f"{name}.{member}"
            if inspect.isfunction(value) and member not in SPECIAL_METHODS:
                yield from parameters(f"{name}.{member}", value)


def fields(name, kind, within=()):
    """Yield the attributes of a result, or of any subclass, and of the results inside it."""
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and kind not in within:
        for each in family(kind):
            properties = inspect.getmembers(each, lambda value: isinstance(value, property))
            types = {key: value.fget.__annotations__.get("return") for key, value in properties}
            types |= {field.name: field.type for field in dataclasses.fields(each)}
            with contextlib.suppress(NameError):
                types |= typing.get_type_hints(each)
            for field in (field for field in types if not field.startswith("_")):
                yield f"{name}.{field}"
                yield from fields(f"{name}.{field}", types[field], (*within, kind))
    for inner in typing.get_args(kind):
        yield from fields(name, inner, within)


def training_result(model):
    """Every kind of model's result has every field, if only as None."""
    plan = "randomized/survey.toml"
    result = hideleaf.train("randomized/table.csv", plan=plan, model=model, output="new")
    assert isinstance(result, hideleaf.TrainResult)
    return [name for name in dir(result) if not name.startswith("_")]


def commands(name="hideleaf", command=None):
    command = command or typer.main.get_command(app)
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for place, each in enumerate(arguments, 1):
        yield f"{name} takes argument {place}"
        yield from [f"{name} repeats argument {place}"] * (each.nargs == -1)
        yield from [f"{name} requires argument {place}"] * each.required
    for each in (each for each in command.params if each not in arguments):
        for flag in (*each.opts, *each.secondary_opts):
            yield f"{name} takes {flag}" + ("" if each.is_flag else " VALUE")
            yield from [f"{name} repeats {flag}"] * each.multiple
        yield from [f"{name} requires {max(each.opts, key=len)}"] * each.required
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


# The keys of these objects are data, such as the names of columns.
KEYED_BY_DATA = {"answers", "branches", "by", "center_intervals", "centers", "columns", "names"}
KEYED_BY_DATA |= {"odd_cells"}


def keys(value, path="", by_data=False):
    if isinstance(value, list):
        for each in value:
            yield from keys(each, path, by_data and path.startswith(".center"))
    elif isinstance(value, dict):
        for key, each in value.items():
            inner = f"{path}.{'*' if by_data else key}"
            yield inner
            yield from keys(each, inner, key in KEYED_BY_DATA)


def json_of(line):
    if line.startswith("guard query"):
        needs("guard")
    words = [word.replace("FROZEN", str(FROZEN)) for word in shlex.split(line)]
    result = CliRunner().invoke(app, [*words, "--json"])
    assert result.exit_code == 0, result.stderr
    return list(keys(json.loads(result.stdout)))


OWNED = "online/table.csv --key owner.key"
SURVEY = "FROZEN/randomized-1/release.parquet"
COMMANDS = {
    "keygen": "keygen -o new.key",
    "plan": "plan online/table.csv --label left -o new",
    "plan-public": "plan online/binary.toml --public --key owner.key -o new",
    "protect": "protect randomized/later.csv --plan randomized/survey.toml -o new",
    "train-linear": "train online/min-count.parquet --bits 8 --passes 1 -o new",
    "train-tree": "train randomized/table.csv --plan randomized/survey.toml --method global -o new",
    "evaluate": f"evaluate online/linear.safetensors {OWNED}",
    "evaluate-number": f"evaluate online/regression.safetensors {OWNED}",
    "predict": f"predict online/linear.safetensors {OWNED} -o new.csv",
    "explain": f"explain online/pairs.safetensors {OWNED}",
    "audit-hashed": f"audit online/min-count.parquet --original {OWNED}",
    "audit-randomized": f"audit {SURVEY} --releases 2",
    "audit-baskets": "audit baskets/select-a-size.parquet --original baskets/baskets.txt",
    "forecast": "forecast randomized/noisy-label.toml --rows 1000",
    "forecast-baskets": "forecast baskets/select-a-size.toml --rows 1000",
    "reconstruct-number": f"reconstruct {SURVEY} --column age --by liked",
    "reconstruct-category": f"reconstruct {SURVEY} --column pet",
    "synthesize": f"synthesize {SURVEY} --columns age --rows 5 -o new.csv",
    "cluster": f"cluster {SURVEY} -k 2 --columns age",
    "mine": "mine baskets/baskets.txt --min-support 0.1 -o new",
    "recommend": "recommend baskets/rules.json scones",
    "catalog-index": "catalog index FROZEN/catalog-1/documents.csv -o new",
    "catalog-search": "catalog search FROZEN/catalog-1/shop.index 16gb",
    "catalog-reflectivity": "catalog reflectivity online/table.csv --max-size 1 --queries 20",
    "catalog-merge": "catalog merge online/table.csv online/later.csv --text note --category town "
    "--method nb --review 2 -o new.csv",
    "pir-build": "pir build baskets --scheme xor -o new",
    "pir-update": "pir update pir/xor.pir baskets --key pir/test.key",
    "guard-query": "guard query guard/table.csv --policy guard/noise.toml "
    "'SELECT count(*) FROM t GROUP BY town'",
    "guard-perturb": "guard perturb online/table.csv --swap age -o new.csv",
    "joint-keygen": "joint keygen -o new.key",
    "ocean-pack": "ocean pack online/min-count.parquet -o new",
}

RUNS = []


def run(take):
    RUNS.append(take)
    return take


@run
def error_attributes():
    try:
        hideleaf.predict("online/linear.safetensors", [{"town": "Ur"}], key=KEY)
    except hideleaf.TableError as error:
        return [name for name in ("source", "row", "column") if hasattr(error, name)]


@run
def json_ocean_run():
    Path("job/inputs").mkdir(parents=True)
    shutil.copy("online/min-count.parquet", "job/inputs")
    yield from json_of("ocean run --data job")
    yield from keys(json.loads(Path("job/outputs/figures.json").read_text()), "figures.json ")


def json_of_server(line, result_type):
    """Run a command that serves, and have it stop where it would wait."""
    with mock.patch.object(result_type, "wait", result_type.close), mock.patch("signal.signal"):
        return json_of(f"{line} --port 0")


@run
def json_serve():
    needs("serve")
    return json_of_server("serve --plan randomized/fine.toml --store new", hideleaf.ServeResult)


@run
def json_send_and_export():
    needs("serve")
    plan = "randomized/fine.toml"
    with hideleaf.serve(plan=plan, store="store", port=0) as collector:
        where = f"--server {collector.url} --token-file store/sender.token --plan {plan}"
        yield from (f"send {key}" for key in json_of(f"send randomized/table.csv {where}"))
    yield from (f"export {key}" for key in json_of("export --store store -o new.parquet"))


@run
def json_pir_serve():
    needs("pir")
    return json_of_server("pir serve pir/xor.pir", hideleaf.pir.ServeResult)


@run
def json_pir_get():
    needs("pir")
    serve = partial(hideleaf.pir.serve, "pir/xor.pir", port=0)
    with serve() as one, serve() as other:
        return json_of(f"pir get a --server {one.url} --server {other.url} --cache cache -o new")


def jointly(task, terms, own_table, others):
    """Run the command as the party `north`, and the other parties in threads."""
    text = "format = 1\n"
    with contextlib.ExitStack() as stack:
        for name, table in {"north": own_table, **others}.items():
            hideleaf.joint.keygen(f"{name}.key")
            port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            text += f'[parties.{name}]\ncertificate = "{name}.crt"\naddress = "127.0.0.1:{port}"\n'
            text += "data = false\n" * (table is None)
    Path("terms.toml").write_text(f"{text}[{task}]\n{terms}")
    take_part = partial(getattr(hideleaf.joint, task), agreement="terms.toml", timeout=60)
    with ThreadPoolExecutor() as pool:
        for name, table in others.items():
            pool.submit(take_part, table, key=f"{name}.key")
        return json_of(f"joint {task} {own_table} --agreement terms.toml --key north.key -o new")


@run
def json_joint_predict():
    Path("rows.csv").write_text("id,sky\n1,rain\n")
    return json_of("joint predict FROZEN/joint-1/tree.json rows.csv -o new.csv")


@run
def json_joint_mine():
    needs("joint")
    needs("psi")
    for name, item in (("north", "tea"), ("south", "jam")):
        Path(f"{name}.csv").write_text(f"id,item\n1,{item}\n2,{item}\n")
    return jointly("mine", "min_support = 0.5", "north.csv", {"south": "south.csv"})


@run
def json_joint_tree():
    needs("joint")
    Path("rows.csv").write_text("pet,left\ncat,yes\ndog,no\n")
    terms = 'label = "left"\ncolumns = ["pet"]\ndepth = 1\nshare_values = true'
    return jointly("tree", terms, "rows.csv", {"south": "rows.csv", "notary": None})


@contextlib.contextmanager
def asking(url, token=None):
    """Give a function that makes one request, and lists the facts of its answer."""
    import httpx

    def ask(route, shown=None, **body):
        answer = client.request("POST" if body else "GET", route, **body)
        name = f"{answer.request.method} {shown or route}"
        kind = answer.headers["content-type"].partition(";")[0]
        yield f"{name} gives {answer.status_code} {kind}"
        if kind == "application/json" and "openapi" not in route:
            yield from keys(answer.json(), f"{name} ")

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
        yield ask


@run
def routes_of_a_collector():
    needs("serve")
    plan, options = FROZEN / "collector-1" / "plan.toml", {"port": 0, "min_batch": 1}
    report = json.loads((FROZEN / "collector-1" / "request.json").read_text())
    files = ("client.js", "survey.js", "dom.js", "style.css", "openapi.json")
    with hideleaf.serve(plan=plan, store="new", rules="baskets/rules.json", **options) as server:
        with asking(server.url) as ask:
            yield from ask("/v1/reports", json=report)
            for route in ("/", "/dashboard"):
                yield from ask(route)
            for name in ("health", "plan", "rules", "export", *files):
                yield from ask(f"/v1/{name}")
        with asking(server.url, server.analyst_token) as ask:
            yield from ask("/v1/export")
            # The estimates are worked out in the background, and may not be there yet.
            yield from (fact for fact in ask("/v1/dashboard") if is_settled(fact))


def is_settled(fact):
    return not any(part in fact for part in (".estimate.", ".baskets.", ".groups."))


@run
def routes_of_a_learning_collector():
    needs("serve")
    options = {"port": 0, "min_batch": 1, "learn": True, "bits": 10}
    public = json.loads(Path("online/public.json").read_text())["plan"]["public"]
    record = dict.fromkeys(["town", "branch", "spend", "joined", "note"])
    row = hideleaf.edge.Model("online/linear.safetensors", key=KEY).tokens(record)
    with hideleaf.serve(plan="online/public.json", store="new", **options) as server:
        hideleaf.send("online/table.csv", server=server.url, key=KEY, token=server.sender_token)
        with asking(server.url, server.analyst_token) as ask:
            question = {"format": 1, "plan": public["fingerprint"], "rows": [row]}
            yield from ask("/v1/predict", json=question)
            yield from ask("/v1/model")


@run
def routes_of_a_library():
    needs("pir")
    import httpx

    hideleaf.pir.build(dict.fromkeys(ITEMS, b""), output="new", scheme="xor", symmetric=True)
    with hideleaf.pir.serve("new", port=0) as server, asking(server.url) as ask:
        manifest = httpx.get(f"{server.url}/v1/pir/manifest", trust_env=False)
        library, binding = manifest.json()["library"], sha256(manifest.content).digest()
        yield from ["the header Hideleaf-Instance"] * ("Hideleaf-Instance" in manifest.headers)
        yield from ask("/v1/pir/manifest")
        yield from ask(f"/v1/pir/parts/{library['index']['sha256']}", "/v1/pir/parts/SHA256")
        yield from ask("/v1/pir/query", content=binding + bytes(library["blocks"] // 8))
        # The public key is a point of the group, as a blinded name is.
        yield from ask("/v1/pir/oprf", content=binding + bytes.fromhex(library["oprf_key"]))
