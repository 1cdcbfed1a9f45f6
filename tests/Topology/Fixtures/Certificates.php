<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology\Fixtures;

use OxideCache\Tests\Support\Scratch;

/**
 * A private certificate authority.
 *
 *     $ca = new Certificates();
 *     $redis = new RedisServer($ca->directives());
 *     $config = ['scheme' => 'tls', 'tls_options' => ['cafile' => $ca->file]] + $redis->config();
 */
final class Certificates
{
    /** The authority's own certificate. */
    public readonly string $file;
    private readonly string $directory;
    private readonly object $key;
    private readonly object $certificate;
    private int $serial = 0;

    public function __construct()
    {
        $this->directory = Scratch::dir('certificates');
        [$this->certificate, $this->key] = $this->sign(basename($this->directory), 'basicConstraints=critical,CA:true');
        $this->file = "{$this->directory}/ca.pem";
        openssl_x509_export_to_file($this->certificate, $this->file);
    }

    /** @return array{local_cert: string, local_pk: string} files, under the names that tls_options gives them */
    public function issue(string $names = 'DNS:localhost,IP:127.0.0.1'): array
    {
        [$certificate, $key] = $this->sign('test', "subjectAltName={$names}\nextendedKeyUsage=serverAuth,clientAuth");
        $base = "{$this->directory}/{$this->serial}";
        openssl_x509_export_to_file($certificate, "{$base}.crt");
        openssl_pkey_export_to_file($key, "{$base}.key", options: ['config' => "{$this->directory}/openssl.cnf"]);
        return ['local_cert' => "{$base}.crt", 'local_pk' => "{$base}.key"];
    }

    /** Lines of redis.conf for a server that speaks only TLS on its port. */
    public function directives(string $names = 'DNS:localhost,IP:127.0.0.1', bool $clientCertificates = false): array
    {
        $files = $this->issue($names);
        return [
            'port' => 0,
            'tls-port' => '{port}',
            'tls-cert-file' => $files['local_cert'],
            'tls-key-file' => $files['local_pk'],
            'tls-ca-cert-file' => $this->file,
            'tls-auth-clients' => $clientCertificates ? 'yes' : 'no',
            'tls-replication' => 'yes',
            'tls-cluster' => 'yes',
        ];
    }

    private function sign(string $commonName, string $extensions): array
    {
        $text = "[req]\ndefault_bits=2048\ndistinguished_name=name\n[name]\n[extensions]\n{$extensions}\n";
        $options = ['config' => Scratch::write("{$this->directory}/openssl.cnf", $text), 'digest_alg' => 'sha256'];
        $key = openssl_pkey_new($options + ['private_key_type' => OPENSSL_KEYTYPE_EC, 'curve_name' => 'prime256v1']);
        $request = openssl_csr_new(['commonName' => $commonName], $key, $options);
        $options['x509_extensions'] = 'extensions';
        $issuer = $this->certificate ?? null;
        return [openssl_csr_sign($request, $issuer, $this->key ?? $key, 2, $options, ++$this->serial), $key];
    }
}
