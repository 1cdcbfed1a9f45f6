//! The rules that choose a namespace.

use super::registry::Priority;
use super::{Access, Binding, Database, ISOLATION_MARKER, Registry, Row};
use crate::link::LinkError;

/// A row that two hosts have taken from each other this often, without a minute's pause, is replicated in
/// both directions. Nobody copies a database back and forth at that rate.
const MAX_MOVES: u32 = 16;

/// The outcome for a process that has read its database.
pub struct Resolution {
    /// What the process uses.
    pub binding: Binding,
    /// The row to store.
    pub new_row: Option<Row>,
    /// Whether the namespace holds records that may not match the database. With a `new_row`, only the
    /// process that stores it flushes.
    pub needs_flush: bool,
}

/// Chooses the namespace of one process.
pub struct Resolver<'a> {
    /// The claims and aliases.
    pub registry: Registry<'a>,
    /// What this process has used so far. It replaces a host alias that Redis has lost.
    pub previous: Option<&'a Binding>,
}

impl Resolver<'_> {
    /// For a process without a database. One that `expects_database` later in the request gets a private
    /// namespace until then, if the settings alone could be those of a copy.
    pub fn resolve_by_settings(&mut self, expects_database: bool) -> Result<Binding, LinkError> {
        let location = self.registry.location;
        if !location.has_database_name {
            return Ok(Binding { namespace: location.prefix.clone(), server_id: None });
        }
        let likely_namespace = self.previous.map_or(&location.prefix, |binding| &binding.namespace);
        let [_, shared_alias] = self.registry.read_aliases(likely_namespace)?;
        if let Some(binding) = self.resolve_by_host()? {
            return Ok(binding);
        }
        let by_name = |namespace| Binding { namespace, server_id: None };
        let by_names =
            [location.prefix.clone(), location.get_isolated_namespace(&location.name_id)].map(by_name);
        for binding in shared_alias.into_iter().chain(by_names) {
            if expects_database && binding.server_id.is_some() {
                break;
            }
            let [name, server] = self.registry.read_claims(&binding.namespace)?;
            if server.is_some() && binding.server_id.is_none() && name.as_ref() != Some(&location.name_id) {
                continue;
            }
            if expects_database && server.is_some() {
                break;
            }
            match self.registry.confirm(&binding)? {
                Access::Granted => return Ok(binding),
                Access::Denied if binding.namespace == location.prefix => return Ok(binding),
                Access::Denied | Access::Taken => {}
            }
        }
        Ok(by_name(location.get_isolated_namespace(&location.host_id)))
    }

    /// The namespace that a process with a database last chose on this host, if it is still valid.
    fn resolve_by_host(&mut self) -> Result<Option<Binding>, LinkError> {
        let Some(binding) = self.read_host_alias()? else { return Ok(None) };
        Ok((self.registry.confirm(&binding)? == Access::Granted).then_some(binding))
    }

    /// For a process that has read `database`. With `resets`, the configured prefix replaces the row's.
    pub fn resolve_by_database(
        &mut self,
        database: &Database,
        resets: bool,
    ) -> Result<Resolution, LinkError> {
        let location = self.registry.location;
        let likely_namespace =
            location.predict_namespace(database).unwrap_or_else(|| location.prefix.clone());
        let old_aliases = self.registry.read_aliases(&likely_namespace)?;
        let mut resolution = self.choose_namespace(database, resets)?;
        if resolution.binding.namespace != location.prefix && old_aliases[1].is_none() {
            // Records without a claim were written by version 0.2.0, in which each prefix missed the
            // invalidations of the other.
            let was_split = !resolution.binding.namespace.starts_with(&location.get_isolated_namespace(""))
                && self.registry.read_claims(&location.prefix)? == [None, None]
                && self.registry.has_records(&location.prefix)?;
            resolution.needs_flush |= was_split;
        }
        self.publish(database, &resolution, old_aliases)?;
        Ok(resolution)
    }

    fn read_host_alias(&mut self) -> Result<Option<Binding>, LinkError> {
        let location = self.registry.location;
        let [alias, _] =
            self.registry.read_aliases(self.previous.map_or(&location.prefix, |old| &old.namespace))?;
        Ok(alias.or_else(|| self.previous.filter(|binding| binding.server_id.is_some()).cloned()))
    }

    fn choose_namespace(&mut self, database: &Database, resets: bool) -> Result<Resolution, LinkError> {
        let keep = |binding, new_row| Resolution { binding, new_row, needs_flush: false };
        let get_binding =
            |row: &Row| Binding { namespace: row.namespace.clone(), server_id: Some(row.server_id.clone()) };
        let mut is_denied = false;
        if let Some(row) = database.get_valid_row().filter(|_| !resets) {
            match self.registry.confirm(&get_binding(row))? {
                Access::Granted => return Ok(keep(get_binding(row), None)),
                access => is_denied = access == Access::Denied,
            }
        }
        let alias = self.read_host_alias()?.filter(|_| !resets);
        let moved_row = database
            .row
            .as_ref()
            .filter(|row| row.schema_id == database.schema_id && database.get_valid_row().is_none());
        // The same settings on the same host led to the row's server before: a failover, not a copy.
        let is_failover = moved_row.is_some_and(|row| alias == Some(get_binding(row)));
        if let Some(row) =
            moved_row.filter(|row| row.is_recent() && row.recent_ids.contains(&database.server_id))
            && (is_failover || alias.is_some() && row.move_count >= MAX_MOVES)
            && self.registry.confirm(&get_binding(row))? == Access::Granted
        {
            let mut merged = row.clone();
            merged.peer_ids.push(database.server_id.clone());
            return Ok(Resolution { needs_flush: !is_failover, ..keep(get_binding(row), Some(merged)) });
        }
        let priority = match moved_row {
            Some(row) if is_failover => Priority::SuccessorOf(&row.server_id),
            _ => Priority::Newcomer,
        };
        let bind = |namespace| Binding { namespace, server_id: Some(database.server_id.clone()) };
        let Some(namespace) = self.claim_namespace(database, alias, priority)? else {
            return Ok(keep(bind(self.registry.location.prefix.clone()), None));
        };
        // Two processes whose ACLs exclude each other's namespace must not keep replacing the row.
        if database.is_read_only || is_denied && database.row.as_ref().is_some_and(|row| row.is_pinned) {
            return Ok(keep(bind(namespace), None));
        }
        let is_unchanged =
            database.get_valid_row().map_or(database.row.is_none(), |row| row.namespace == namespace);
        let needs_flush = !is_unchanged && self.registry.has_records(&namespace)?;
        let new_row = Some(database.create_row(&namespace, is_denied));
        Ok(Resolution { binding: bind(namespace), new_row, needs_flush })
    }

    /// Claims the first available namespace for `database`. `None` if the ACL excludes all of them.
    fn claim_namespace(
        &mut self,
        database: &Database,
        alias: Option<Binding>,
        priority: Priority<'_>,
    ) -> Result<Option<String>, LinkError> {
        let location = self.registry.location;
        let own_id = Some(database.server_id.clone());
        let alias = alias.filter(|alias| alias.server_id == own_id || priority != Priority::Newcomer);
        if let Some(Binding { namespace, .. }) = alias {
            let binding = Binding { namespace, server_id: own_id.clone() };
            if self.registry.acquire(&binding, priority)? == Access::Granted {
                return Ok(Some(binding.namespace));
            }
        }
        let isolated = [&location.name_id, &database.server_id].map(|id| location.get_isolated_namespace(id));
        for namespace in [location.prefix.clone()].into_iter().chain(isolated) {
            let is_available = self.registry.read_claims(&namespace)?[1] == own_id
                || !self.is_reserved(database, &namespace)?;
            let binding = Binding { namespace, server_id: own_id.clone() };
            if is_available && self.registry.acquire(&binding, Priority::Newcomer)? == Access::Granted {
                return Ok(Some(binding.namespace));
            }
        }
        Ok(None)
    }

    /// Whether there is evidence, other than a claim, that `namespace` belongs to another database.
    fn is_reserved(&mut self, database: &Database, namespace: &str) -> Result<bool, LinkError> {
        match (&database.row, &database.site_url) {
            _ if database.get_valid_row().is_some() || namespace.ends_with(&database.server_id) => Ok(false),
            // The original keeps its namespace, as does the database that the original was isolated from.
            (Some(row), _) => Ok(row
                .namespace
                .strip_prefix(namespace)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(ISOLATION_MARKER))),
            (None, Some(site_url)) => self.registry.has_foreign_options(namespace, site_url),
            (None, None) => Ok(false),
        }
    }

    /// Updates the aliases, and alerts the workers in any namespace that this database has left.
    fn publish(
        &mut self,
        database: &Database,
        resolution: &Resolution,
        [host_alias, shared_alias]: [Option<Binding>; 2],
    ) -> Result<(), LinkError> {
        let (location, binding) = (self.registry.location, &resolution.binding);
        let [host_key, shared_key] = self.registry.get_alias_keys();
        // A copy with identical settings must not redirect the original's processes.
        let replaces_shared_alias = match &shared_alias {
            None => true,
            Some(old) if old == binding => false,
            Some(old) => {
                old.server_id == binding.server_id
                    || self.registry.read_claims(&old.namespace)?[1] != old.server_id
            }
        };
        if replaces_shared_alias {
            self.registry.write_alias(&shared_key, binding)?;
        }
        if host_alias.as_ref() == Some(binding) {
            return Ok(());
        }
        self.registry.write_alias(&host_key, binding)?;
        let mut left = vec![location.prefix.clone()];
        left.extend(host_alias.map(|alias| alias.namespace));
        left.extend(database.row.as_ref().map(|row| row.namespace.clone()));
        left.retain(|namespace| *namespace != binding.namespace);
        left.dedup();
        for namespace in left {
            if self.registry.read_claims(&namespace)?[0].as_ref() == Some(&location.name_id) {
                self.registry.notify_workers(&namespace)?;
            }
        }
        Ok(())
    }
}
