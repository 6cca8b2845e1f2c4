import type { Feature } from "../api/feature.js";
import { board } from "./board/index.js";
import { checklist } from "./checklist/index.js";
import { fetch } from "./fetch/index.js";
import { jobs } from "./jobs/index.js";
import { landing } from "./landing/index.js";
import { loop } from "./loop/index.js";
import { messaging } from "./messaging/index.js";
import { monitor } from "./monitor/index.js";
import { plan } from "./plan/index.js";
import { reservations } from "./reservations/index.js";
import { skills } from "./skills/index.js";
import { state } from "./state/index.js";
import { stop } from "./stop/index.js";
import { team } from "./team/index.js";
import { workers } from "./workers/index.js";

/** Every host offers tools and commands in this order. */
export const features: readonly Feature[] = [
  messaging,
  monitor,
  team,
  state,
  board,
  skills,
  reservations,
  workers,
  stop,
  landing,
  plan,
  loop,
  jobs,
  fetch,
  checklist,
];
