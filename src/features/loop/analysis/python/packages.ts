import { posix } from "node:path";
import { asTable, collectStrings } from "../../../../project/checks/parsed.js";
import type { Files } from "../../repo/files.js";

/** The standard library's top-level modules, in every Python 3 that is still in use. */
export const STANDARD = new Set(
  `abc aifc annotationlib antigravity argparse array ast asynchat asyncio asyncore atexit audioop base64 bdb binascii
binhex bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs codeop collections colorsys
compileall compression concurrent configparser contextlib contextvars copy copyreg crypt csv ctypes curses
dataclasses datetime dbm decimal difflib dis distutils doctest dummy_threading email encodings ensurepip enum errno
faulthandler fcntl filecmp fileinput fnmatch formatter fractions ftplib functools gc genericpath getopt getpass
gettext glob graphlib grp gzip hashlib heapq hmac html http idlelib imaplib imghdr imp importlib inspect io
ipaddress itertools json keyword lib2to3 linecache locale logging lzma mailbox mailcap marshal math mimetypes mmap
modulefinder msilib msvcrt multiprocessing netrc nis nntplib nt ntpath nturl2path numbers opcode operator optparse
os ossaudiodev parser pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath pprint
profile profiling pstats pty pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri random re readline reprlib
resource rlcompleter runpy sched secrets select selectors shelve shlex shutil signal site smtpd smtplib sndhdr
socket socketserver spwd sqlite3 sre_compile sre_constants sre_parse ssl stat statistics string stringprep struct
subprocess sunau symbol symtable sys sysconfig syslog tabnanny tarfile telnetlib tempfile termios test textwrap this
threading time timeit tkinter token tokenize tomllib trace traceback tracemalloc tty turtle turtledemo types typing
unicodedata unittest urllib uu uuid venv warnings wave weakref webbrowser winreg winsound wsgiref xdrlib xml xmlrpc
zipapp zipfile zipimport zlib zoneinfo`.split(/\s/),
);

/** Modules that come with an installer or a test runner. */
const AMBIENT = new Set(["setuptools", "pkg_resources", "pip", "wheel", "pytest", "typing_extensions"]);
/** For modules that are not named after their distribution: the distributions that install them. */
const BROUGHT_BY: Record<string, string> = {
  PIL: "pillow matplotlib torchvision",
  cv2: "opencv",
  sklearn: "scikit",
  skimage: "scikit",
  bs4: "beautifulsoup",
  attr: "attrs",
  git: "gitpython",
  fitz: "pymupdf",
  bson: "mongo motor",
  gridfs: "mongo",
  MySQLdb: "mysql",
  google: "protobuf grpc firebase",
  mpl_toolkits: "matplotlib",
  pylab: "matplotlib",
  rest_framework: "djangorestframework",
  starlette: "fastapi",
  pydantic: "fastapi sqlmodel",
  werkzeug: "flask",
  jinja2: "flask sphinx",
  markupsafe: "flask jinja",
  click: "flask typer",
  botocore: "boto",
  urllib3: "requests",
  numpy: "pandas scipy scikit matplotlib opencv",
  docutils: "sphinx",
  gi: "pygobject",
  zmq: "pyzmq",
  wx: "wxpython",
  dns: "dnspython",
  jwt: "pyjwt",
  usb: "pyusb",
  osgeo: "gdal",
  pythoncom: "pywin32",
  pywintypes: "pywin32",
  Bio: "biopython",
  pywt: "pywavelets",
};
export const MANIFEST =
  /(?:^|\/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|environment\.ya?ml|[^/]*requirements[^/]*\.(?:txt|in)|requirements\/[^/]+\.(?:txt|in))$/;

/** The words of the distributions that a manifest names, and whether it lists dependencies at all. */
export async function readDeclared(files: Files, path: string): Promise<{ names: string[]; lists: boolean }> {
  const text = (await files.text(path)) ?? "";
  const words = (all: string): string[] => all.toLowerCase().match(/[a-z][\w.-]*/g) ?? [];
  if (!/^(?:pyproject\.toml|Pipfile)$/.test(posix.basename(path))) {
    const lists = /\.(?:txt|in)$/.test(path) || /install_requires\s*=\s*[[\n]/.test(text);
    return { names: words(text.replace(/(?:^|\s)#.*/g, "")), lists };
  }
  const { parse } = await import("smol-toml");
  const found: string[] = [];
  const collect = (value: unknown): void => {
    for (const [key, inner] of Object.entries(asTable(value))) {
      if (/dependenc|^requires$|^(?:dev-)?packages$/.test(key))
        found.push(...Object.keys(asTable(inner)), ...collectStrings(inner));
      else collect(inner);
    }
  };
  try {
    const toml = parse(text);
    collect(toml);
    const project = asTable(toml.project);
    const isStatic = toml.project !== undefined && !collectStrings(project.dynamic).includes("dependencies");
    return { names: words(found.join(" ")), lists: isStatic || Boolean(toml.packages ?? asTable(toml.tool).poetry) };
  } catch {
    return { names: words(text), lists: false }; // Broken TOML: any word may be a dependency.
  }
}

/** A distribution's name does not determine its modules' names, so a similar name is enough. */
export function mayProvide(distributions: readonly string[], module: string): boolean {
  if (AMBIENT.has(module)) return true;
  const squeeze = (name: string): string => name.toLowerCase().replace(/[^a-z0-9]/g, "");
  const wanted = squeeze(module);
  const known = Object.hasOwn(BROUGHT_BY, module) ? (BROUGHT_BY[module] ?? "").split(" ") : [];
  return distributions.some((distribution) => {
    const name = squeeze(distribution);
    const parts = distribution.split(/[-_.]/).map((part) => part.replace(/^py(?:thon)?/, ""));
    const stem = parts.length > 1 && parts.slice(1).some((part) => part.length > 3 && wanted.startsWith(part));
    const isWin32 = name.includes("win32") && wanted.startsWith("win32");
    return stem || isWin32 || [wanted, ...known].some((each) => name.includes(each));
  });
}
