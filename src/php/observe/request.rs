//! The start and end of a request: the draw or the ticket, and writing the sample out.

use rand::RngExt;

use super::{ACTIVE, OBSERVER, Observer};
use crate::clock::{self, SECOND};
use crate::insights::profile::Ticket;
use crate::insights::traffic::Figures;
use crate::insights::{ComponentId, Sample, Site};
use crate::php::request::MEMORY;
use crate::php::zend::{self, Array, View, Zv};
use crate::php::{response, site};
use crate::random;
use crate::store::Store;

/// Called once, when a request first uses the cache.
pub fn begin() {
    let sample = redeem_ticket().map(Sample::profiling).or_else(|| site::with_store(draw)?);
    ACTIVE.set(sample.is_some());
    OBSERVER.replace(sample.map(|sample| Box::new(Observer::new(sample))));
}

fn draw(store: &mut Store) -> Option<Sample> {
    let rate = store.config().insights_sample_rate;
    (rate > 0.0 && random::generator().random::<f64>() < rate).then(|| Sample::new(store.config()))
}

/// The request's ticket, if it is genuine and this is its first use.
fn redeem_ticket() -> Option<Ticket> {
    let server = zend::server_variables()?;
    let server = server.array()?;
    let header =
        text(server, "HTTP_X_OCP_PROFILE").filter(|_| text(server, "REQUEST_METHOD") == Some("GET"))?;
    // As `is_ssl()` has it, or else as a proxy says: either way the signature must cover the result.
    let is_secure = text(server, "HTTPS").is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("on"))
        || text(server, "SERVER_PORT") == Some("443")
        || text(server, "HTTP_X_FORWARDED_PROTO") == Some("https");
    let scheme = if is_secure { "https" } else { "http" };
    let url = format!("{scheme}://{}{}", text(server, "HTTP_HOST")?, text(server, "REQUEST_URI")?);
    site::with_store(|store| {
        let (link, config, _) = store.side();
        let ticket = Ticket::verify(config, header, &url, clock::wall() / SECOND)?;
        ticket.redeem(&mut Site::new(link, config, ticket.site).ok()?).then_some(ticket)
    })?
}

fn text<'a>(server: Array<'a>, name: &str) -> Option<&'a str> {
    str::from_utf8(server.get(name.as_bytes()).and_then(Zv::bytes)?).ok()
}

/// Called at the end of every request that used the cache.
pub fn finish() {
    ACTIVE.set(false);
    let home = home_site();
    let Some(observer) = OBSERVER.take().filter(|observer| observer.process == std::process::id()) else {
        site::with_store(|store| count_request(store, home, Figures::default()));
        return;
    };
    let sample = complete(*observer);
    if let Some(timing) = sample.timing() {
        site::with_store(|store| count_request(store, home, timing));
    }
    // A sample is not worth another wait for a server that has just failed.
    if site::with_store(|store| store.is_down()) == Some(false) {
        response::run_in_background(move |store| {
            let (link, config, backlog) = store.insights();
            // Whatever fails is dropped; `insights::health` shows a lasting cause.
            Site::new(link, config, home).and_then(|mut site| sample.publish(&mut site, backlog)).ok();
        });
    }
}

fn complete(mut observer: Observer) -> Sample {
    // Refreshes after the response write outside any call.
    observer.pass_writes(0, ComponentId::UNKNOWN);
    let (mut sample, memory) = (observer.sample, MEMORY.borrow());
    let local = memory.groups.iter().filter(|group| !group.persistent);
    let local: foldhash::HashSet<_> = local.filter_map(|group| group.name.as_ref().string()).collect();
    sample.mark_request_only(|group| local.contains(group));
    // `advanced-cache.php` runs before the options are loaded.
    if zend::constant("WP_CACHE").is_some_and(Zv::is_true) && !zend::function_exists("get_option") {
        sample.mark_page_cache();
    }
    sample
}

/// The site that the request was made to, even if it ends switched to another.
fn home_site() -> u64 {
    let memory = MEMORY.borrow();
    let switches = memory.multisite.then(|| zend::variable("_wp_switched_stack")).flatten();
    let first = switches.as_ref().and_then(|stack| stack.array()?.values().next()?.to_number());
    match first.as_ref().map(|site| site.view()) {
        Some(View::Long(site)) => site.unsigned_abs(),
        _ => memory.site,
    }
}

fn count_request(store: &mut Store, home: u64, timing: Figures) {
    if store.config().insights_sample_rate == 0.0 {
        return;
    }
    let (memory, stats, now) = (MEMORY.borrow(), store.stats(), store.now() / SECOND);
    let figures = Figures {
        requests: 1,
        request_hits: memory.hits.get().saturating_sub(stats.worker_hits + stats.redis_hits),
        worker_hits: stats.worker_hits,
        redis_hits: stats.redis_hits,
        misses: memory.misses.get(),
        writes: stats.writes,
        round_trips: stats.round_trips,
        errors: stats.errors,
        ..timing
    };
    store.insights().2.add(home, now, &figures);
}
