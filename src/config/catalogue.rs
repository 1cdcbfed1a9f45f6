//! The built-in presets.

use super::Portable;

/// What tells one built-in preset from the others.
pub struct Builtin {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
    queryttl: u32,
    group_ttl: &'static [(&'static str, u32)],
    prefetch_max_keys: usize,
    prefetch_max_requests: usize,
    /// The groups that are not prefetched, besides `users` and `user_meta`.
    private_groups: &'static [&'static str],
}

/// Each built-in preset, after its id.
pub const CATALOGUE: &[(&str, Builtin)] = &[
    (
        "woocommerce",
        Builtin {
            name: "WooCommerce",
            description: "Shops: shorter query lifetimes, larger pages, and no prefetching of sessions or orders.",
            queryttl: 43_200,
            group_ttl: &[("wc_session_id", 172_800)],
            prefetch_max_keys: 3_000,
            prefetch_max_requests: 1_000,
            private_groups: &["wc_session_id", "orders", "order-items", "order_item_meta"],
        },
    ),
    (
        "membership",
        Builtin {
            name: "Membership",
            description: "Sites with many logged-in users: short-lived user queries, and no prefetching of user data.",
            queryttl: 43_200,
            group_ttl: &[("user-queries", 3_600), ("user_meta", 604_800), ("users", 604_800)],
            prefetch_max_keys: 2_000,
            prefetch_max_requests: 1_000,
            private_groups: &["useremail", "userlogins", "userslugs"],
        },
    ),
    (
        "publishing",
        Builtin {
            name: "Publishing",
            description: "News and blogs: many addresses, and query results that each new post supersedes.",
            queryttl: 21_600,
            group_ttl: &[("comment-queries", 3_600)],
            prefetch_max_keys: 2_000,
            prefetch_max_requests: 2_000,
            private_groups: &[],
        },
    ),
    (
        "multisite",
        Builtin {
            name: "Multisite",
            description: "Networks: room for many sites' requests, and short-lived site and network queries.",
            queryttl: 43_200,
            group_ttl: &[("network-queries", 21_600), ("site-queries", 21_600)],
            prefetch_max_keys: 2_000,
            prefetch_max_requests: 4_000,
            private_groups: &[],
        },
    ),
];

impl Builtin {
    pub(super) fn settings(&self) -> Portable {
        let private = ["users", "user_meta"].iter().chain(self.private_groups);
        Portable {
            group_ttl: Some(self.group_ttl.iter().map(|&(group, ttl)| (group.into(), ttl)).collect()),
            queryttl: Some(self.queryttl),
            ttl_jitter: Some(10),
            prefetch: Some(true),
            prefetch_ttl: Some(86_400),
            prefetch_max_keys: Some(self.prefetch_max_keys),
            prefetch_max_requests: Some(self.prefetch_max_requests),
            non_prefetchable_groups: Some(private.map(|&group| group.into()).collect()),
        }
    }
}
