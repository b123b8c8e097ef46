/** The ways to fetch a numbered block without showing its number. */

import { dpf } from "./dpf.js";
import { lwe } from "./lwe.js";
import { subsets } from "./xor.js";

/** @import { Bytes } from "./bytes.js" */

/** @typedef {{seed: Bytes, blocks: number, block_bytes: number}} Shape */
/**
 * @typedef {object} Asked
 * @property {Bytes[]} queries For each server.
 * @property {(answers: Bytes[], hint: Bytes) => Bytes} decode Gives the blocks end to end. Wrong
 *   answers give wrong blocks and never an exception, which the server could notice.
 */
/**
 * @typedef {object} Scheme
 * @property {number} servers
 * @property {Record<string, number>} parameters Fixed here. A manifest that states others is refused.
 * @property {number} maxBlocks
 * @property {number} maxBlockBytes
 * @property {(shape: Shape) => number} queryBytes
 * @property {(shape: Shape) => number} answerBytes
 * @property {(shape: Shape) => number} hintBytes
 * @property {(shape: Shape, numbers: number[]) => Promise<Asked>} ask
 */

const [MAX_QUERIES, MESSAGE_BYTES] = [32, 2 ** 25];

export const SCHEMES = new Map(Object.entries({ lwe, dpf, xor: subsets }));

/** @param {Scheme} scheme @param {Shape} shape */
export function queriesPerRequest(scheme, shape) {
  const largest = Math.max(scheme.queryBytes(shape), scheme.answerBytes(shape));
  return Math.max(1, Math.min(MAX_QUERIES, Math.floor(MESSAGE_BYTES / largest)));
}

/** The bytes sent and received for so many blocks. @param {Scheme} scheme @param {Shape} shape @param {number} blocks */
export const trafficFor = (scheme, shape, blocks) =>
  scheme.servers * blocks * (scheme.queryBytes(shape) + scheme.answerBytes(shape));
