#!/usr/bin/env node
import { main } from "./hosts/cli/program.js";

await main(process.argv);
