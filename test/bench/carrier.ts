/** Where the two ends of one hop meet. */
export interface Place {
  folder: string;
  natsUrl: string;
}

/** A way to get a text from one process to another. Each end runs in a process of its own. */
export interface Carrier {
  receive(place: Place, onText: (text: string) => void): Promise<void>;
  /** The function's promise resolves at the carrier's acknowledgement. */
  sender(place: Place): Promise<(text: string) => Promise<unknown>>;
}

export const MESSAGE_BYTES = 200;
