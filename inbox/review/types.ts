import type { Packet, Review } from "../../client/index.ts";

/** A review whose content has not been erased. */
export type ReviewWithPacket = Review & { packet: Packet };
