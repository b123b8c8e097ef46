"""The methods that a plan may give a column. A new one is a module here, and a line in METHODS."""

from hideleaf.core.methods.base import Method
from hideleaf.core.methods.basket import Basket
from hideleaf.core.methods.central import Central
from hideleaf.core.methods.discover import Discover
from hideleaf.core.methods.hash import Hash
from hideleaf.core.methods.keep import Keep
from hideleaf.core.methods.noise import Noise
from hideleaf.core.methods.randomize import Randomize
from hideleaf.core.methods.sample import Sample

METHODS: dict[str, type[Method]] = {
    "keep": Keep,
    "hash": Hash,
    "randomize": Randomize,
    "sample": Sample,
    "discover": Discover,
    "noise": Noise,
    "basket": Basket,
    "central": Central,
}
