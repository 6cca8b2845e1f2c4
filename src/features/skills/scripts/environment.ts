const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|TMP|TEMP|LANG|LANGUAGE|LC_[A-Z]+|XDG_(CONFIG|DATA|CACHE|STATE)_HOME|SSL_CERT_(FILE|DIR)|VIRTUAL_ENV)$/;

/** Each of these can make a loader, a shell or an interpreter run code other than the script that was allowed. */
const FORBIDDEN = new RegExp(
  `^(${[
    "(LD|DYLD)_.*|GCONV_PATH|GLIBC_TUNABLES|LOCPATH|OPENSSL_(CONF|ENGINES|MODULES)",
    "PATH|HOME|SHELL|XDG_CONFIG_.*|VIRTUAL_ENV",
    "BASH.*|ENV|SHELLOPTS|IFS|CDPATH|FPATH|PS[0-4]|PROMPT_COMMAND|ZDOTDIR",
    "PYTHON(?!(UNBUFFERED|UTF8|IOENCODING|DONTWRITEBYTECODE|HASHSEED)$)[A-Z]+|PYTHON_PRESITE",
    "NODE_(OPTIONS|PATH)|BUN_.*|NPM_CONFIG_.*|PERL(5.*|LIB)|RUBY(OPT|LIB)|GEM_(HOME|PATH)|PHPRC|PHP_INI_SCAN_DIR",
    "LUA_(INIT|C?PATH).*|.*JAVA(_TOOL)?_OPTIONS|CLASSPATH|DOTNET_STARTUP_HOOKS|PSMODULEPATH",
    "GIT_(CONFIG.*|EXEC_PATH|SSH.*|ASKPASS|EXTERNAL_DIFF)",
  ].join("|")})$`,
  "i",
);

function checkVariable([name, value]: [string, unknown]): [string, string] {
  const shown = JSON.stringify(name.slice(0, 64));
  if (!/^[A-Za-z_]\w*$/.test(name)) throw new Error(`${shown} is no variable name. Use letters, digits and "_".`);
  if (FORBIDDEN.test(name)) throw new Error(`env may not set ${shown}, which changes what code runs. Leave it out.`);
  if (typeof value === "object" || String(value).includes("\0"))
    throw new Error(`the value of ${shown} must be text without a NUL character.`);
  return [name, String(value)];
}

/** The host's own environment holds API keys, so a script gets only what is listed. */
export function buildEnvironment(extra: Record<string, unknown>): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  return Object.fromEntries([...inherited, ...Object.entries(extra).map(checkVariable)]);
}
