// The globals of the admin screen, and the parts of the REST responses that it reads.

declare const wp: {
  a11y: { speak(message: string, politeness?: 'polite' | 'assertive'): void };
  apiFetch<T>(options: { path: string; method?: string; data?: object; signal?: AbortSignal }): Promise<T>;
  i18n: {
    __(text: string, domain: 'oxide-cache'): string;
    _n(single: string, plural: string, count: number, domain: 'oxide-cache'): string;
    sprintf(format: string, ...values: (string | number)[]): string;
  };
};

declare const oxideCache: {
  tab: 'overview' | 'insights' | 'groups' | 'presets';
  url: string;
  namespace: string;
  locale: string;
  multisite: boolean;
  managesNetwork: boolean;
  siteFlushIsShared: boolean;
  currentSite: number;
  site: number | null;
  sites: { id: number; name: string }[];
  components: Record<string, string | undefined>;
};

type Child = Node | string | null | undefined | false | Child[];
type Tone = 'good' | 'warning' | 'failure' | 'neutral';
type Query = Record<string, string | number | boolean | null | undefined>;

/** What a view is given. `reload` reads the status again and redraws the view. */
interface ViewContext {
  status: Status;
  findings: Promise<Finding[]>;
  reload(): Promise<void>;
}

interface Column<Row> {
  label: string;
  cell(row: Row): Child;
  /** Makes the column sortable. */
  sort?(row: Row): number | string | null;
  numeric?: boolean;
}

interface Status {
  state: string;
  label: string;
  available: boolean;
  message: string | null;
  error: string | null;
  debts: number | null;
  versions: { plugin: string; extension: string | null } | null;
  dropin: {
    state: 'missing' | 'current' | 'outdated' | 'foreign';
    name: string | null;
    can_modify: boolean;
    rivals: string[];
  } | null;
  config: { source: string; prefix: string; servers: string[]; tls: boolean; preset: string | null } | null;
  redis: {
    server: string | null;
    version: string | null;
    topology: string;
    latency_ms: number;
    used_memory: number | null;
    max_memory: number | null;
    eviction_policy: string | null;
    evicted_keys: number | null;
    keys: number | null;
  } | null;
  worker: { used: number; budget: number; entries: number } | null;
}

interface Finding {
  status: 'good' | 'warning' | 'failure';
  label: string;
  message: string;
  remedy: string | null;
}

interface Summary {
  sample_rate: number;
  sampled_requests: number;
  saved: number | null;
  saved_per_request: number | null;
  attention: { name: string; advised: boolean; reason: string } | null;
}

interface Coverage {
  hours: number;
  recorded: number;
  damaged: number;
}

interface Sampled {
  sample_rate: number;
  sampled_requests: number;
  coverage: Coverage;
}

type Figure =
  | 'requests'
  | 'errors'
  | 'hit_ratio'
  | 'request_hit_ratio'
  | 'worker_hit_ratio'
  | 'redis_hit_ratio'
  | 'round_trips_per_request'
  | 'cache_ms_per_request';
type Figures = Record<Figure, number | null>;
type Point = Figures & { time: number };

interface Series {
  sample_rate: number;
  coverage: Coverage;
  points: Point[];
  totals: Figures;
  notes: string[];
}

interface Counts {
  calls: number;
  writes: number;
  time_ms: number;
  bytes: number;
  hit_ratio: number | null;
}

interface Insights extends Sampled {
  totals: Counts;
  components: (Counts & { component: string })[];
  groups: (Counts & { group: string; components: string[] })[];
  other: Counts | null;
  overflow: boolean;
  advice: { kind: 'never_read' | 'mostly_missed' | 'oversized'; group: string; component: string; message: string }[];
  notes: string[];
}

interface TtlRow {
  measured: number;
  negative: number;
  requested: Histogram;
  limited: Histogram;
  sent: Histogram;
}

interface Histogram {
  counts: number[];
  min: number | null;
  max: number | null;
}

interface TtlHistory extends Sampled {
  enabled: boolean;
  bins: { min: number; max: number | null }[];
  measured: number;
  confirmed: number;
  skipped: number;
  groups: (TtlRow & { group: string; components: string[]; finding: string | null })[];
  other: TtlRow | null;
  overflow: boolean;
  notes: string[];
}

interface KeyScan {
  time: number;
  complete: boolean;
  ended: string;
  live_keys: number;
  primaries: number;
  primaries_covered: number[];
}

interface ScannedGroup {
  group: string;
  latest: KeyScan;
  previous: KeyScan | null;
  comparison: { state: string; message: string };
}

interface WrittenGroup {
  group: string;
  writes: number;
  distinct_keys: number | null;
  patterns: { fingerprint: string; component: string; shapes: ('uuid' | 'numeric' | 'long_hex')[]; writes: number }[];
}

interface KeyGrowth {
  sampled: Sampled & {
    state: 'on' | 'off' | 'secrets' | 'unavailable';
    skipped: number;
    overflow: number;
    groups: WrittenGroup[];
  };
  scans: { damaged: boolean; groups: ScannedGroup[] };
  notes: string[];
}

interface Group {
  group: string;
  global: boolean;
  keys: number;
  dead: number;
  bytes: number | null;
}

interface GroupPage {
  groups: Group[];
  memory: boolean;
  progress: number;
  done: boolean;
  cursor: string | null;
}

interface Preview {
  examined: number;
  matched: number;
  sample: boolean;
  estimate: number | null;
  groups: { group: string; keys: number }[];
}

interface FlushEntry {
  time: number;
  scope: string;
  site: number | null;
  group: string | null;
  count: number;
  component: string;
  caller: string;
  via: 'cli' | 'cron' | 'web';
  user_name: string | null;
}

interface Preset {
  id: string;
  name: string;
  description: string | null;
  active: boolean;
}

interface PresetChange {
  setting: string;
  current: unknown;
  resulting: unknown;
  changed: boolean;
  explicit: boolean;
}

interface PresetDetail extends Preset {
  php: string;
  json: string;
  effect: string;
  diff: PresetChange[];
}

/** What each GET route answers. */
interface Responses {
  status: Status;
  doctor: { findings: Finding[] };
  summary: Summary;
  series: Series;
  insights: Insights;
  ttl_history: TtlHistory;
  key_growth: KeyGrowth;
  'groups/scan': GroupPage;
  'cleanup/preview': Preview;
  'flush/preview': Preview;
  'flush/log': { flushes: FlushEntry[] };
  presets: { presets: Preset[] };
  [preset: `presets/${string}`]: PresetDetail;
}
