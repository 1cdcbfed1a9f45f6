//! Keeps a store out of a namespace that its database does not own, whatever Redis has lost meanwhile.

use super::{Error, REPLAY_PAUSE, Store};
use crate::clock::{self, Micros, SECOND};
use crate::installation::{Access, Binding, Database, Location, Registry, Resolver, get_claim_keys};
use crate::link::{Event, LinkError};

/// How long claims are trusted if Redis announces no change. Reading them also keeps them from eviction.
const CONFIRMATION_INTERVAL: Micros = 60 * SECOND;

/// What a worker knows of its installation. It outlives a change of namespace.
#[derive(Default)]
pub struct Ownership {
    /// `None` turns all checks off.
    pub location: Option<Location>,
    /// `None` until Redis has been asked.
    pub binding: Option<Binding>,
    /// As last read.
    pub database: Option<Database>,
    /// When `database` is due to be read again, on the monotonic clock.
    pub database_due_at: Micros,
    /// Whether this request will have a database but has not read it yet.
    pub expects_database: bool,
    /// Whether the claims may have changed since `binding` was chosen.
    is_outdated: bool,
    /// On the monotonic clock.
    confirmed_until: Micros,
    claim_keys: [Vec<u8>; 2],
}

impl Ownership {
    /// The state of a worker at `location` that has not asked Redis or the database yet.
    pub fn new(location: Location) -> Self {
        Self { location: Some(location), ..Self::default() }
    }

    /// Whether the namespace should be chosen again.
    pub fn needs_resolution(&self) -> bool {
        self.is_outdated || !self.is_confirmed()
    }

    /// The database cannot identify itself, so a namespace that was chosen only to wait for it is void.
    pub fn stop_expecting_database(&mut self) {
        self.expects_database = false;
        self.is_outdated |= self.binding.as_ref().is_some_and(|binding| binding.server_id.is_none());
    }

    pub(super) fn observe_event(&mut self, event: &Event) {
        if !matches!(event, Event::Invalidated(key) if !self.claim_keys.contains(key)) {
            self.confirmed_until = 0;
        }
    }

    fn is_confirmed(&self) -> bool {
        clock::monotonic() < self.confirmed_until
    }
}

impl Store {
    /// What this worker knows of its installation.
    pub fn get_ownership(&mut self) -> &mut Ownership {
        &mut self.ownership
    }

    /// Takes over `ownership`, whose claims in this store's namespace are yet to be confirmed.
    pub fn set_ownership(&mut self, ownership: Ownership) {
        self.ownership =
            Ownership { claim_keys: get_claim_keys(&self.config.prefix), confirmed_until: 0, ..ownership };
    }

    /// Takes over the ownership and the request's declarations from the store that this one replaces.
    pub fn inherit_state(&mut self, previous: &mut Store) {
        self.set_ownership(std::mem::take(&mut previous.ownership));
        self.database_groups = std::mem::take(&mut previous.database_groups);
    }

    /// The namespace in use, if the database may have left it without this process being told at the time.
    pub fn get_unannounced_namespace(&self) -> Option<String> {
        let is_announced = self.link.is_tracking() && self.ownership.needs_resolution();
        let is_in_use = self.stats.writes > 0 || self.ownership.database.is_some();
        let binding = self.ownership.binding.as_ref().filter(|binding| binding.server_id.is_some())?;
        (is_in_use && !is_announced).then(|| binding.namespace.clone())
    }

    /// Waits for the request's sync point, so that [`Ownership::needs_resolution`] is current. A failure is left
    /// for the next cache call to report.
    pub fn poll_ownership(&mut self) {
        if !self.ownership.needs_resolution() {
            let _ = self.link.ready();
            self.apply_events();
        }
    }

    /// Runs `work` on the main link, whose tracking then covers the claims. `None` if Redis did not answer.
    pub fn run_resolver<R>(
        &mut self,
        work: impl FnOnce(&mut Resolver<'_>) -> Result<R, LinkError>,
    ) -> Option<R> {
        self.try_resolver(work).ok().flatten()
    }

    /// Accepts the result of a resolution for this store's namespace.
    pub fn set_binding(&mut self, binding: Binding) {
        self.ownership.binding = Some(binding);
        // The resolution's own writes have invalidated its reads. A failure recurs in the next cache call.
        let _ = self.check_claims();
        self.ownership.is_outdated = false;
    }

    /// Fails while the namespace is not this database's.
    pub(super) fn confirm_ownership(&mut self) -> Result<(), Error> {
        if self.ownership.is_confirmed() {
            return Ok(());
        }
        self.check_claims().map_err(|error| {
            if matches!(error, Error::Refused(_)) {
                self.paused_until = clock::monotonic() + REPLAY_PAUSE;
            }
            self.stamps.overtake(&self.stamps.cache);
            self.fail(error)
        })
    }

    fn check_claims(&mut self) -> Result<(), Error> {
        // Restoring a claim invalidates it, so a second pass reads it again.
        for _ in 0..2 {
            if self.ownership.is_confirmed() {
                break;
            }
            self.ownership.is_outdated = true;
            let (database, expects_database) =
                (self.ownership.database.clone(), self.ownership.expects_database);
            let found = self.try_resolver(|resolver| match (resolver.previous, &database) {
                (Some(binding), _) if resolver.registry.confirm(binding)? != Access::Taken => {
                    Ok(binding.clone())
                }
                (Some(_), _) => resolver.resolve_by_settings(true),
                (None, Some(database)) => Ok(resolver.resolve_by_database(database, false)?.binding),
                (None, None) => resolver.resolve_by_settings(expects_database),
            })?;
            if found.as_ref().is_some_and(|binding| binding.namespace != self.config.prefix) {
                self.ownership.confirmed_until = 0;
                return Err(Error::Refused("the key prefix in use is not this database's".into()));
            }
            self.ownership.binding = found;
        }
        Ok(())
    }

    fn try_resolver<R>(
        &mut self,
        work: impl FnOnce(&mut Resolver<'_>) -> Result<R, LinkError>,
    ) -> Result<Option<R>, LinkError> {
        let started = clock::monotonic();
        let ready = self.link.ready();
        self.apply_events();
        let Ownership { location, binding, confirmed_until, .. } = &mut self.ownership;
        let result = ready.and_then(|()| {
            let registry = location
                .as_ref()
                .map(|location| Registry::new(&mut self.link, location, self.stamps.lifetime));
            registry.map(|registry| work(&mut Resolver { registry, previous: binding.as_ref() })).transpose()
        });
        *confirmed_until = if result.is_ok() { started + CONFIRMATION_INTERVAL } else { 0 };
        self.apply_events();
        self.stats.redis_time_us += clock::monotonic() - started;
        result
    }
}
