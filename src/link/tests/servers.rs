//! A private Redis, and a proxy that misbehaves on demand.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::TempDir;

use super::{Value, eventually};

pub struct Server {
    pub port: u16,
    directory: TempDir,
    arguments: Vec<String>,
    process: Option<Child>,
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        // Below the range of outgoing ports, with room for a cluster's bus port 10,000 higher.
        let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let mut ports = std::iter::repeat_with(|| rand::random_range(12_000..22_000));
        let mut server = Self {
            port: ports.find(|&port| is_free(port) && is_free(port + 10_000)).unwrap(),
            directory: TempDir::new().unwrap(),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            process: None,
        };
        server.restart();
        server
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.path().join("redis.sock")
    }

    pub fn restart(&mut self) {
        self.stop();
        let process = Command::new(std::env::var_os("OCP_REDIS_SERVER").unwrap_or("redis-server".into()))
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string(), "--unixsocket"])
            .arg(self.socket())
            .args(&self.arguments)
            .current_dir(self.directory.path())
            .stdout(Stdio::null())
            .spawn();
        self.process = Some(process.expect("redis-server should be installed"));
        eventually(|| self.try_call("PING").is_ok());
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Runs a command through the `redis` crate's own client.
    pub fn call(&self, command: &str) -> Value {
        self.try_call(command).unwrap()
    }

    pub fn text(&self, command: &str) -> String {
        redis::from_redis_value(self.call(command)).unwrap()
    }

    fn try_call(&self, command: &str) -> redis::RedisResult<Value> {
        let client = redis::Client::open(format!("unix://{}", self.socket().display()))?;
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query(&mut client.get_connection()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What the proxy does with the bytes that a client has just sent.
pub enum Verdict {
    Pass,
    Swallow,
    HangUp,
    /// Redis runs the commands, and the connection ends in place of their replies.
    LoseReply,
}

type Rule = Box<dyn FnMut(&str) -> Verdict + Send>;

pub struct Proxy {
    pub port: u16,
    rule: Arc<Mutex<Rule>>,
    accepted: Arc<AtomicUsize>,
}

impl Proxy {
    pub fn start(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            rule: Arc::new(Mutex::new(Box::new(|_| Verdict::Pass))),
            accepted: Arc::default(),
        };
        let (rule, accepted, upstream) = (proxy.rule.clone(), proxy.accepted.clone(), server.port);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                accepted.fetch_add(1, Ordering::SeqCst);
                let (rule, server) = (rule.clone(), TcpStream::connect(("127.0.0.1", upstream)).unwrap());
                thread::spawn(move || relay(&client, &server, &rule));
            }
        });
        proxy
    }

    pub fn set(&self, rule: impl FnMut(&str) -> Verdict + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// Applies `verdict` to the next bytes that contain `word`.
    pub fn once(&self, word: &'static str, verdict: Verdict) {
        let mut verdict = Some(verdict);
        self.set(move |sent| verdict.take_if(|_| sent.contains(word)).unwrap_or(Verdict::Pass));
    }

    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::SeqCst)
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, rule: &Mutex<Rule>) {
    let lose_reply = Mutex::new(false);
    let hang_up = {
        let sockets = [client, server];
        move || sockets.map(|socket| socket.shutdown(Shutdown::Both).is_ok())
    };
    thread::scope(|scope| {
        let lose_reply = &lose_reply;
        scope.spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = server.read(&mut buffer) {
                if *lose_reply.lock().unwrap() || client.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            hang_up();
        });
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            match rule.lock().unwrap()(&String::from_utf8_lossy(&buffer[..count])) {
                Verdict::Pass => {}
                Verdict::Swallow => continue,
                Verdict::HangUp => break,
                Verdict::LoseReply => *lose_reply.lock().unwrap() = true,
            }
            if server.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        hang_up();
    });
}
