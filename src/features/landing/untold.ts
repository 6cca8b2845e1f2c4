/** Notes what a landing changes before the target moves. If it is killed, the branch's next landing tells the peers. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { decodeJson } from "../../api/tool.js";
import type { Repository } from "../../project/worktrees/repository.js";
import { disk } from "../../storage/disk.js";
import { ignore } from "../../util/errors.js";
import { digest } from "../../util/text.js";

const news = z.object({ commit: z.string().regex(/^[0-9a-f]+$/), files: z.array(z.string()) });
export type News = z.infer<typeof news>;

export class Untold {
  private readonly path: string;

  constructor(
    private readonly repository: Repository,
    branch: string,
    private readonly target: string,
  ) {
    this.path = join(repository.commonDir, "peermesh", `untold-${digest(16, branch, target)}`);
  }

  /** Undefined unless the noted commit has reached the target. */
  async read(): Promise<News | undefined> {
    const noted = news.safeParse(decodeJson((await disk.read(this.path))?.toString())).data;
    if (!noted) return undefined;
    const hasLanded = await this.repository
      .isAncestor(noted.commit, `refs/heads/${this.target}`)
      .catch(ignore("git has collected the commit, so it never landed"));
    return hasLanded ? noted : undefined;
  }

  /** Keeps the files of an earlier landing that nobody was told of. Returns all that is to be told. */
  async add({ commit, files }: News): Promise<News> {
    const all = { commit, files: [...new Set([...((await this.read())?.files ?? []), ...files])] };
    await writeFile(this.path, JSON.stringify(all));
    return all;
  }

  clear(): Promise<unknown> {
    return disk.remove(this.path);
  }
}
