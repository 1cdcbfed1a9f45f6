//! The Redis commands that the cache sends, what each is for, and the ACL that allows just those.

use crate::config::Config;

/// Commands that stand or fall together.
pub(super) struct Need {
    /// What they are for.
    pub feature: &'static str,
    /// Forms of the commands that change nothing, in which `#` stands for an unused key.
    pub probes: &'static [&'static str],
    /// Whether that key must hold a string first, so that the commands do not create it.
    pub seeded: bool,
    /// What is lost without them.
    pub cost: &'static str,
}

/// The one need without which the cache cannot work.
pub(super) const VITAL: &str = "storage";

pub(super) const NEEDS: &[Need] = &[
    Need {
        feature: VITAL,
        probes: &[
            "SET # 1 XX",
            "GET #",
            "MGET #",
            "GETRANGE # 0 1",
            "STRLEN #",
            "PTTL #",
            "EXPIRE # 1",
            "DEL #",
        ],
        seeded: true,
        cost: "Values cannot be stored, read or invalidated.",
    },
    Need {
        feature: "scripts",
        probes: &["EVAL return 1 #"],
        seeded: false,
        cost: "Guarded writes and counters take a second round trip, and a contended counter can fail.",
    },
    Need {
        feature: "short scripts",
        probes: &["EVALSHA 0000000000000000000000000000000000000000 1 #"],
        seeded: false,
        cost: "Guarded writes send their whole script each time.",
    },
    Need {
        feature: "large values",
        probes: &["PEXPIRE # 1000", "RENAME # #"],
        seeded: false,
        cost: "A guarded write of a large value holds Redis up for longer.",
    },
    Need {
        feature: "fast counters",
        probes: &["SETRANGE # 0 1"],
        seeded: true,
        cost: "Counters take a second round trip, and a contended one can fail.",
    },
    Need {
        feature: "upkeep",
        probes: &["PING", "EXISTS #", "TOUCH #", "PERSIST #"],
        seeded: true,
        cost: "Keys served from worker memory look idle and are evicted first, and keys without a TTL end early.",
    },
    Need {
        feature: "sweeping",
        probes: &["SCAN 0 MATCH # COUNT 1"],
        seeded: false,
        cost: "Flushed records stay until they expire, and groups cannot be listed or cleaned.",
    },
    Need {
        feature: "progress",
        probes: &["DBSIZE"],
        seeded: false,
        cost: "Scans show no progress or estimate.",
    },
    Need {
        feature: "sizes",
        probes: &["MEMORY USAGE #"],
        seeded: false,
        cost: "Groups are listed without sizes.",
    },
    Need {
        feature: "flush log",
        probes: &["LPUSH # 1", "LTRIM # 0 0", "LRANGE # 0 0"],
        seeded: true,
        cost: "Flushes are not logged.",
    },
    Need {
        feature: "insights",
        probes: &["EXPIREAT # 4102444800", "PFADD # 1", "PFCOUNT #", "UNLINK #"],
        seeded: true,
        cost: "Insights cannot keep its records or count distinct keys.",
    },
    Need {
        feature: "entity metrics",
        probes: &["HINCRBY # field 1", "HGETALL #"],
        seeded: true,
        cost: "Entity families have no metrics.",
    },
    // Last, because a refused EXEC may leave the transaction open.
    Need {
        feature: "transactions",
        probes: &["WATCH #", "UNWATCH", "MULTI", "EXEC"],
        seeded: false,
        cost: "Insights records nothing. If scripts are denied too, counters and stampede protection stop working.",
    },
];

/// What the link sends by itself; it reports their loss as well.
const CONNECTION: &[&str] = &["hello", "client|tracking", "client|caching", "info", "time", "role"];
/// What detects a restart if the host withholds INFO.
const RESTART_CHECK: &[&str] = &["acl|cat", "script|load"];
const CLUSTER: &[&str] = &["cluster|slots", "cluster|nodes", "asking"];

/// A probe's command as an ACL rule names it.
pub(super) fn rule_name(probe: &str) -> String {
    let words = if probe.starts_with("MEMORY") { 2 } else { 1 };
    probe.split(' ').take(words).collect::<Vec<_>>().join("|").to_lowercase()
}

/// The command that creates a user with just the needed rights, for pasting into `redis-cli`.
pub fn setuser(config: &Config, is_cluster: bool) -> String {
    let mut commands: Vec<_> =
        NEEDS.iter().flat_map(|need| need.probes).map(|probe| rule_name(probe)).collect();
    let extras = [
        (true, CONNECTION),
        (true, RESTART_CHECK),
        (is_cluster, CLUSTER),
        (config.endpoint.database != 0, &["select"]),
    ];
    commands.extend(
        extras
            .iter()
            .filter(|(needed, _)| *needed)
            .flat_map(|(_, names)| *names)
            .map(|name| (*name).to_owned()),
    );
    commands.sort();
    let user = config
        .endpoint
        .credentials
        .username
        .as_deref()
        .filter(|name| *name != "default")
        .unwrap_or("wordpress");
    let keys: Vec<_> =
        config.get_root_prefixes().map(|prefix| quoted(&format!("~{}:*", pattern(prefix)))).collect();
    format!("ACL SETUSER {} reset on >PASSWORD {} +{}", quoted(user), keys.join(" "), commands.join(" +"))
}

/// An ACL pattern cannot hold a space, so any character may stand in for one.
fn pattern(prefix: &str) -> String {
    let escape = |c: char| match c {
        ' ' => "?".into(),
        '*' | '?' | '[' | ']' | '\\' => format!("\\{c}"),
        _ => c.to_string(),
    };
    prefix.chars().map(escape).collect()
}

/// One argument as `redis-cli` reads it.
fn quoted(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte)) {
        return text.into();
    }
    format!("\"{}\"", text.as_bytes().escape_ascii())
}
