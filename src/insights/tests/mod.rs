//! Insights against a real Redis, with the clock under the test's control.

mod calls;
mod growth;
mod profile;
mod records;
mod scan;
mod traffic;
mod ttls;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::FromRedisValue;
use serde_json::Value;
use tempfile::TempDir;

use super::calls::Counts;
use super::hourly::HOUR;
use super::{Backlog, Call, Failure, Outcome, Sample, Site, Write};
use crate::clock::{self, SECOND};
use crate::config::{Address, Config, Secret, Topology};
use crate::link::{Batch, Link, Options};
use crate::ttl::Ttl;

/// A private Redis, and one worker's view of it.
struct Lab {
    server: Child,
    _directory: TempDir,
    config: Config,
    link: Link,
    /// A second connection with all rights.
    admin: Link,
    backlog: Backlog,
    id: u64,
    /// Starts half an hour into a coming hour: no test straddles two, and nothing written has expired.
    now: u64,
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}

impl Lab {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let socket = directory.path().join("redis.sock");
        let server = Command::new(std::env::var_os("OCP_REDIS_SERVER").unwrap_or("redis-server".into()))
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket)
            .current_dir(&directory)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut config = Config {
            prefix: "shop".into(),
            secret: Secret::new("a key", "a salt"),
            insights_sample_rate: 0.25,
            insights_key_tracking: true,
            insights_ttl_tracking: true,
            ..Config::default()
        };
        config.endpoint.topology = Topology::Single(Address::Unix(socket));
        config.endpoint.connect_timeout = Duration::from_secs(60);
        config.endpoint.read_timeout = Duration::from_secs(60);
        let (link, admin) = (connect(&config), connect(&config));
        let now = (clock::wall() / SECOND / HOUR + 1) * HOUR + HOUR / 2;
        let lab = Self {
            server,
            _directory: directory,
            config,
            link,
            admin,
            backlog: Backlog::default(),
            id: 1,
            now,
        };
        let deadline = Instant::now() + Duration::from_secs(60);
        while connect(&lab.config).ready().is_err() {
            assert!(Instant::now() < deadline, "Redis did not start");
            std::thread::sleep(Duration::from_millis(5));
        }
        lab
    }

    fn site(&mut self) -> Site<'_> {
        self.link.ready().unwrap();
        Site { link: &mut self.link, config: &self.config, id: self.id, now: self.now }
    }

    fn hour(&self) -> u64 {
        self.now / HOUR
    }

    fn call<T: FromRedisValue>(&mut self, args: &[&[u8]]) -> T {
        call(&mut self.admin, args)
    }

    fn keys(&mut self) -> Vec<String> {
        let mut keys: Vec<String> = self.call(&[b"KEYS", b"*"]);
        keys.sort();
        keys
    }

    /// Every key with its content.
    fn dump(&mut self) -> Vec<(String, Vec<u8>)> {
        self.keys().into_iter().map(|key| (key.clone(), self.call(&[b"DUMP", key.as_bytes()]))).collect()
    }

    /// Connects again as a user who may run everything but `commands`.
    fn deny(&mut self, commands: &[&str]) {
        let rules = format!("ACL SETUSER site reset on >secret ~shop:* +@all -{}", commands.join(" -"));
        let () = self.call(&rules.split(' ').map(str::as_bytes).collect::<Vec<_>>());
        self.config.endpoint.credentials.username = Some("site".into());
        self.config.endpoint.credentials.password = Some("secret".into());
        self.link = connect(&self.config);
    }

    fn publish(&mut self, sample: Sample) -> Result<Outcome, Failure> {
        let mut backlog = std::mem::take(&mut self.backlog);
        let outcome = sample.publish(&mut self.site(), &mut backlog);
        self.backlog = backlog;
        outcome
    }

    /// Publishes a sampled request.
    fn request(&mut self, run: impl FnOnce(&mut Sample)) -> Outcome {
        let mut sample = Sample::new(&self.config);
        run(&mut sample);
        self.publish(sample).unwrap()
    }
}

fn connect(config: &Config) -> Link {
    Link::new(&config.endpoint, Options { probe_key: b"shop:probe".into(), ..Options::default() })
}

fn call<T: FromRedisValue>(link: &mut Link, args: &[&[u8]]) -> T {
    let mut batch = Batch::new();
    batch.push_to(0, args);
    redis::from_redis_value(link.run(&batch).unwrap().values.remove(0)).unwrap()
}

fn count(sample: &mut Sample, component: &str, group: &str, counts: Counts) {
    let component = sample.component(component);
    sample.call(&Call {
        operation: "get",
        component,
        group: group.as_bytes(),
        counts: Counts { calls: 1, ..counts },
    });
}

fn hit(sample: &mut Sample, component: &str, group: &str) {
    count(sample, component, group, Counts { hits: 1, ..Counts::default() });
}

/// A confirmed write to a global group that lives for a minute.
fn written<'a>(group: &'a str, key: &'a str) -> Write<'a> {
    let ttl = Some(Ttl { requested: 60, limited: 60, sent: 60 });
    Write { scope: None, group: group.as_bytes(), key: key.as_bytes(), ttl, confirmed: true }
}

fn write(sample: &mut Sample, write: Write<'_>) {
    let component = sample.component("plugin:shop");
    sample.write(component, &write);
}

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

/// The row of `list` whose `field` is `name`.
fn row<'a>(list: &'a Value, field: &str, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|row| row[field] == name).unwrap_or(&Value::Null)
}

/// A word without digits, so that each number gives a pattern of its own.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}
