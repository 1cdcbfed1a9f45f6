<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use OxideCache\Tests\Model\Oracle\CounterModel;
use OxideCache\Tests\Model\Oracle\LockModel;
use OxideCache\Tests\Model\Oracle\RowModel;
use OxideCache\Tests\Model\Oracle\ValueModel;
use OxideCache\Tests\Model\Oracle\Violation;
use OxideCache\Tests\Model\Remote\Fixture;
use OxideCache\Tests\Model\Remote\Rows;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\Php;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Wait;

/** What the operations share: the servers, the actors, the subjects, their models and the trace. */
final class Environment
{
    public readonly RedisServer $redis;
    public readonly FaultProxy $proxy;
    public readonly Site $site;
    /** @var array<string, Actor> by name */
    public readonly array $actors;
    /** @var array<string, Subject> by id */
    public readonly array $subjects;
    public readonly RowModel $rows;
    public readonly ValueModel $values;
    public readonly LockModel $locks;
    public readonly CounterModel $counters;
    public readonly Trace $trace;
    private int $lastValue = 1000;

    public function __construct(
        public readonly bool $isMultisite,
        string|bool $dropIn,
    ) {
        $this->redis = new RedisServer();
        $this->proxy = new FaultProxy($this->redis);
        $this->site = new Site(
            redis: $this->proxy,
            config: ['timeout' => 0.4, 'read_timeout' => 0.4],
            constants: ['SAVEQUERIES' => true],
            multisite: $isMultisite,
            dropIn: false,
            plugin: false,
            sapi: 'web',
            workers: 1,
        );
        $this->site->addMuPlugin('model', Fixture::class . '::prepareRequest();');
        $isMultisite && $this->site->addSite('second');
        $this->subjects = array_column($this->site->run(static fn() => Fixture::createSubjects()), null, 'id');
        $dropIn = $dropIn === true ? Env::root('php/object-cache.php') : $dropIn;
        copy($dropIn, "{$this->site->content}/object-cache.php");

        $this->actors = $this->createActors();
        $rowIds = array_keys(array_filter($this->subjects, static fn(Subject $subject) => $subject->isRow()));
        $this->rows = new RowModel($this->selectCommitted(...), $rowIds);
        $this->values = new ValueModel();
        $this->locks = new LockModel();
        $this->counters = new CounterModel();
        $this->trace = new Trace();
    }

    /** A value that no subject has had, even after a thousand increments. Odd and even values alternate. */
    public function createValue(): int
    {
        return $this->lastValue += 1001;
    }

    /** Runs a static method of Remote\Calls or Remote\Rows in the request of `$actor`, and traces it. */
    public function call(Actor $actor, string $class, string $method, mixed ...$arguments): mixed
    {
        $this->trace->recordCall($actor, $method, $arguments);
        $result = $actor->call([$class, $method], $arguments);
        $this->trace->recordResult($actor, $method, $result);
        return $result;
    }

    /** Continues the suspended call of `$actor`, and traces it. */
    public function resumeCall(Actor $actor): mixed
    {
        $this->trace->recordCall($actor, 'resume', []);
        [$result, $actor->continuation] = [$actor->resumeCall(), null];
        $this->trace->recordResult($actor, 'resume', $result);
        return $result;
    }

    public function beginRequest(Actor $actor, bool $isOnSecondSite): void
    {
        $path = $this->isMultisite && $isOnSecondSite ? '/second/' : '/';
        $this->trace->recordEvent('begin request', "{$actor->name} {$path}");
        $actor->beginRequest($path);
        $this->rows->beginRequest($actor->name);
        $this->values->beginRequest($actor->name);
        $this->locks->beginRequest($actor->name);
    }

    /** The database rolls back a transaction that is still open. So does the cache, unless the worker is killed. */
    public function endRequest(Actor $actor, bool $isKilled = false): void
    {
        $this->trace->recordEvent($isKilled ? 'kill' : 'end request', $actor->name);
        $isKilled ? $actor->endpoint->killWorker($actor->request) : $actor->request->end();
        if ($actor->transaction !== null) {
            $sql = "SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = {$actor->connectionId}";
            Wait::until(fn() => $this->site->query($sql) === [], "connection {$actor->connectionId} to close");
            $isKilled || $this->values->rollBack($actor->name, $actor->transaction);
        }
        $this->recordSecondTransactionEnd($actor);
        [$actor->request, $actor->transaction] = [null, null];
    }

    public function recordSecondTransactionEnd(Actor $actor): void
    {
        array_map($this->values->allowLoss(...), $actor->secondTransactionIds ?? []);
        $actor->secondTransactionIds = null;
    }

    /** PHP's errors and the extension's panics, from every actor's log. */
    public function checkProcesses(): void
    {
        foreach ($this->actors as $name => $actor) {
            $errors = preg_grep('/PHP (Warning|Notice|\w+ error):|panicked/', explode("\n", $actor->endpoint->log()));
            $errors = array_filter([$actor->endpoint->crash(), ...$errors]);
            if ($errors !== []) {
                throw new Violation('PHP error', $name, reset($errors), null);
            }
        }
    }

    /** @return array<string, Actor> */
    private function createActors(): array
    {
        // The file cache spares each command-line request the compilation of WordPress.
        $ini = [
            'opcache.enable_cli' => 1,
            'opcache.validate_timestamps' => 0,
            'opcache.file_cache' => Scratch::dir('opcache'),
        ];
        $create = function (string $name, bool $isWeb, array $options = []) use ($ini): Actor {
            $ini += ['opcache.file_cache_only' => (int) !$isWeb];
            $php = new Php($options + ['ini' => $ini], $this->site->php->env['TMPDIR']);
            return new Actor($name, new Endpoint($this->site, $php, $isWeb), $options !== []);
        };
        $actors = [
            $create('web1', true),
            $create('web2', true),
            $create('web3', true),
            $create('cli', false),
            $create('no-extension', false, ['extension' => false]),
            $create('disabled', true, ['env' => ['WP_REDIS_DISABLED' => '1']]),
            $create('auditor', true),
        ];
        return array_column($actors, null, 'name');
    }

    private function selectCommitted(string $id): ?int
    {
        $rows = array_map(
            current(...),
            $this->site->query(Rows::buildSelect($this->subjects[$id], $this->isMultisite)),
        );
        if (count($rows) > 1) {
            throw new Violation('wrong committed row', $id, $rows, 'at most one row');
        }
        return $rows === [] ? null : (int) $rows[0];
    }
}
