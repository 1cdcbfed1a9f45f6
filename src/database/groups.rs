//! Which groups hold copies of database rows.

/// Core's and WooCommerce's groups whose entries are copies of database rows.
const ROW_GROUPS: &[&str] = &[
    "admin-note",
    "blog-details",
    "blog-id-cache",
    "blog-lookup",
    "bookmark",
    "comment",
    "coupons",
    "networks",
    "options",
    "order-items",
    "order_objects",
    "orders",
    "orders_data",
    "posts",
    "product_cat",
    "product_objects",
    "product_variation_meta_data",
    "products",
    "shipping_zones",
    "site-details",
    "site-options",
    "sites",
    "store_api_rate_limit",
    "taxes",
    "terms",
    "useremail",
    "userlogins",
    "users",
    "userslugs",
    "wc_block_email_templates",
    "wc_comment_counts",
    "wc_rate_limit",
    "wc_session_id",
    "wc_taxonomy_hierarchy",
    "webhook_search_results",
    "webhooks",
    "woocommerce-attributes",
    "woocommerce_analytics",
    "woocommerce_blocks",
];

/// Whether `group` holds transients, which a site without an object cache keeps in `$wpdb`'s database.
pub fn is_transient_group(group: &[u8]) -> bool {
    matches!(group, b"transient" | b"site-transient")
}

/// Whether `key` is a copy of rows although `group` is not database-backed. WooCommerce keeps its numbers of
/// orders in the default group, as counters.
pub fn is_row_key(group: &[u8], key: &[u8]) -> bool {
    group == b"default" && key.starts_with(b"order-count_")
}

/// What the entries of a group are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    /// Copies of database rows: the group is database-backed.
    Rows,
    /// Results of queries, which WordPress retires by changing their key or salt.
    Queries,
    /// Anything else, which may exist only in the cache.
    Data,
}

impl GroupKind {
    /// The kind of `group`, unless a plugin declares it database-backed. Core names a group after each
    /// metadata type and taxonomy, and WooCommerce after each product and object.
    pub fn of(group: &[u8]) -> Self {
        let is_numbered =
            |start: &[u8]| group.strip_prefix(start).is_some_and(|id| id.iter().all(u8::is_ascii_digit));
        if ROW_GROUPS.iter().any(|name| name.as_bytes() == group)
            || group.ends_with(b"_meta")
            || group.ends_with(b"_relationships")
            || is_numbered(b"product_")
            || is_numbered(b"object_")
        {
            Self::Rows
        } else if crate::ttl::is_query_group(group) {
            Self::Queries
        } else {
            Self::Data
        }
    }

    /// Whether the database can rebuild the group's entries.
    pub fn holds_copies(self) -> bool {
        self != Self::Data
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_classified_by_name() {
        for group in ["posts", "user_meta", "product_cat", "product_cat_relationships", "product_17"] {
            assert_eq!(GroupKind::of(group.as_bytes()), GroupKind::Rows, "{group}");
        }
        assert_eq!(GroupKind::of(b"post-queries"), GroupKind::Queries);
        for group in ["default", "transient", "site-transient", "product_locks", "Posts"] {
            assert_eq!(GroupKind::of(group.as_bytes()), GroupKind::Data, "{group}");
        }
    }
}
