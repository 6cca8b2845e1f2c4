export interface Finding {
  kind: "policy" | "evidence" | "contract" | "hallucination" | "regression";
  level: "forbidden" | "required" | "risk";
  file?: string;
  message: string;
}
