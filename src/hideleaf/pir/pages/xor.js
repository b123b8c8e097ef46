/** Two servers: one gets a random set of blocks, and the other the same with one toggled. */

import { randomBytes, xor } from "./bytes.js";

/** @import { Scheme } from "./schemes.js" */

/** @type {Scheme} */
export const subsets = {
  servers: 2,
  parameters: {},
  maxBlocks: 2 ** 24,
  maxBlockBytes: 2 ** 24,
  queryBytes: (shape) => shape.blocks / 8,
  answerBytes: (shape) => shape.block_bytes,
  hintBytes: () => 0,

  async ask(shape, numbers) {
    const size = this.queryBytes(shape);
    const first = randomBytes(numbers.length * size);
    const second = first.slice();
    numbers.forEach((number, k) => (second[k * size + (number >> 3)] ^= 1 << (number & 7)));
    return { queries: [first, second], decode: ([a, b]) => xor(a, b) };
  },
};
