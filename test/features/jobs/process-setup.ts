/** Makes the server take the code paths of macOS. */
export const AS_MACOS = {
  NODE_OPTIONS: "--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'darwin'})",
};

/** Prints the pid of a process once that has a session of its own. It ends by itself if a test fails. */
export const DAEMON = `perl -MPOSIX -e 'fork and exit; setsid; $| = 1; print "pids $$.\\n"; close STDOUT; exec "sleep", 100' 2>/dev/null | cat`;
