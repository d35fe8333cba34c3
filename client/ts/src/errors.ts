// Each list is in the order of its enum in client.proto, from 1.
export const codes = [
  "invalid",
  "not_found",
  "exists",
  "forbidden",
  "not_authority",
  "conflict",
  "too_large",
  "rate_limited",
  "unavailable",
  "unknown",
] as const;
export const reasons = ["lost", "shutdown", "too_slow", "replaced", "kicked", "token_expired", "refused"] as const;

/** Why a command failed. `unavailable` means that it was not applied, and `unknown` that it may have been. */
export type Code = (typeof codes)[number];

/** Why a connection ended. */
export type Reason = (typeof reasons)[number];

/** A command's failure. */
export class CommandError extends Error {
  override readonly name = "CommandError";

  constructor(
    readonly code: Code,
    message: string,
    /** Which command of a transaction was refused, from 0. */
    readonly index?: number,
  ) {
    super(message);
  }
}

/** The client could not connect, gave up reconnecting, or was closed. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";

  constructor(
    readonly reason: Reason | "closed",
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
