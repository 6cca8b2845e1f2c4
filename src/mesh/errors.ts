/** No message with the given id was sent, or is held. */
export class UnknownMessageError extends Error {
  override name = "UnknownMessageError";
}
