#!/usr/bin/env node
import { features } from "./features/index.js";
import { main } from "./hosts/cli/program.js";

await main(process.argv, features);
