/** How a host starts and stops child sessions. */
export type Crew = object;
