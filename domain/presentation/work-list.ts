import type { ChannelStatus } from "../api/channel-status.ts";
import type { DestinationStatus } from "../api/destination-status.ts";
import { matchesAnyPattern } from "../patterns.ts";
import type { Principal } from "../principal.ts";

/** For a client to decide what to show. The server checks each request itself. */
export function isOperatorOf({ administrator, operates }: Principal, operation: string): boolean {
  return administrator || matchesAnyPattern(operates, operation);
}

/** An open circuit breaker needs an operator only while an action waits behind it. */
export function isDestinationFailing({ breaker, queued, sending }: DestinationStatus): boolean {
  return breaker !== undefined && queued + sending > 0;
}

export function isChannelFailing({ failing, abandoned }: ChannelStatus): boolean {
  return failing + abandoned > 0;
}
