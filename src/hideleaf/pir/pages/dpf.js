/** Two servers and short queries: the keys of a distributed point function, as in `_schemes/dpf.py`. */

import { joined, randomBytes, split, utf8, xor } from "./bytes.js";
import { subsets } from "./xor.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Scheme, Shape } from "./schemes.js" */

const [NODE, CORRECTION, LEAF_BITS] = [16, 17, 128];

/** @type {Scheme} */
export const dpf = {
  ...subsets,
  queryBytes: (shape) => 2 * NODE + CORRECTION * levelsOf(shape),

  async ask(shape, numbers) {
    const generators = await Promise.all(["L", "R", "O"].map(generator));
    const pairs = await Promise.all(numbers.map((number) => keysFor(number, levelsOf(shape), generators)));
    return { queries: [0, 1].map((server) => joined(pairs.map((pair) => pair[server]))), decode: ([a, b]) => xor(a, b) };
  },
};

/** @param {Shape} shape */
const levelsOf = (shape) => 32 - Math.clz32(Math.ceil(shape.blocks / LEAF_BITS) - 1);

/** The node with another control bit. @param {Bytes} node @param {number} bit */
const withControl = (node, bit) => Uint8Array.of((node[0] & 0xfe) | bit, ...node.subarray(1));

/** Return AES_k(seed) xor seed, which is the seed encrypted with itself as the counter. @param {string} name */
async function generator(name) {
  const key = await crypto.subtle.importKey("raw", utf8(`hideleaf/dpf/1/${name}`), "AES-CTR", false, ["encrypt"]);
  return async (/** @type {Bytes} */ node) => {
    const seed = withControl(node, 0);
    return new Uint8Array(await crypto.subtle.encrypt({ name: "AES-CTR", counter: seed, length: 64 }, key, seed));
  };
}

/** @param {number} number @param {number} levels @param {((node: Bytes) => Promise<Bytes>)[]} generators */
async function keysFor(number, levels, [left, right, output]) {
  const [leaf, bit] = [Math.floor(number / LEAF_BITS), number % LEAF_BITS];
  const roots = split(randomBytes(2 * NODE), NODE).map(withControl);
  const corrections = /** @type {Bytes[]} */ ([]);
  let nodes = roots;
  for (let level = levels - 1; level >= 0; level--) {
    const keep = (leaf >> level) & 1;
    const children = await Promise.all(nodes.map((node) => Promise.all([left(node), right(node)])));
    const difference = [0, 1].map((side) => xor(children[0][side], children[1][side]));
    const controls = ((difference[0][0] & 1) | ((difference[1][0] & 1) << 1)) ^ (1 << keep);
    corrections.push(withControl(difference[1 - keep], 0), Uint8Array.of(controls));
    const correction = withControl(difference[1 - keep], (controls >> keep) & 1);
    nodes = nodes.map((node, server) => xor(children[server][keep], correction.map((byte) => byte * (node[0] & 1))));
  }
  const last = xor(await output(nodes[0]), await output(nodes[1]));
  last[bit >> 3] ^= 1 << (bit & 7);
  return roots.map((root) => joined([root, ...corrections, last]));
}
