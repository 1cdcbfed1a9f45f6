<?php

declare(strict_types=1);

namespace OxideCache\Tests\Packaging;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\RequiresPhpExtension;

final class PackageTest extends TestCase
{
    private const SERIES = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;

    /** @requires extension zlib */
    #[RequiresPhpExtension('zlib')]
    public function testWordPressInstallsThePluginZipAndItsDropInCaches(): void
    {
        $zip = self::package('plugin');
        $site = $this->site(plugin: false, dropIn: false);
        unlink("{$site->content}/plugins/oxide-cache");

        $request = $site->open(admin: true, user: 1);
        $installed = $request->run(static function () use ($zip) {
            require_once ABSPATH . 'wp-admin/includes/class-wp-upgrader.php';
            $upgrader = new \Plugin_Upgrader(new \Automatic_Upgrader_Skin());
            return [$upgrader->install($zip), $upgrader->plugin_info(), activate_plugin($upgrader->plugin_info())];
        });
        $request->end();
        self::assertSame([true, 'oxide-cache/oxide-cache.php', null], $installed);

        $plugin = "{$site->content}/plugins/oxide-cache";
        $version = json_decode(file_get_contents("{$plugin}/composer.json"))->version;
        self::assertSame("oxide-cache-{$version}.zip", basename($zip));
        self::assertSame($version, $site->call('constant', 'OxideCache\Plugin::VERSION'));
        self::assertFileEquals(Env::root('LICENSE'), "{$plugin}/LICENSE");
        self::assertDirectoryDoesNotExist("{$plugin}/drop-in");
        self::assertStringContainsString(
            file_get_contents(Env::root('php/assets/vendor/uplot/LICENSE')),
            file_get_contents("{$plugin}/THIRD-PARTY-NOTICES.txt"),
        );

        copy("{$plugin}/object-cache.php", "{$site->content}/object-cache.php");
        $site->set('key', 'value');
        self::assertSame('value', $site->get('key'));
    }

    public function testThePieArchiveHasPiesNameAndHoldsTheExtensionAndItsLicences(): void
    {
        $zip = self::package('pie');
        $folder = Scratch::dir();
        Process::run([Env::program('unzip'), '-q', $zip, '-d', $folder])->ok();

        $name = json_decode(file_get_contents(Env::root('composer.json')), true)['php-ext']['extension-name'];
        self::assertEqualsCanonicalizing(
            ['LICENSE', 'licenses', "{$name}.so"],
            array_map(basename(...), glob("{$folder}/*")),
        );
        self::assertNoticesCover("{$folder}/{$name}.so", "{$folder}/licenses");
        $start = preg_quote("php_{$name}-" . self::versionOf("{$folder}/{$name}.so") . '_php' . self::SERIES, '/');
        self::assertMatchesRegularExpression("/^{$start}-(x86_64|arm64)-linux-(glibc|musl)-nts\.zip$/", basename($zip));
    }

    public function testTheDebHoldsTheExtensionItsIniFileAndItsLicences(): void
    {
        Env::find('dpkg-deb') ?? self::markTestSkipped('A .deb can be made only on Debian or Ubuntu.');
        $deb = self::package('deb');
        $root = Scratch::dir() . '/root';
        Process::run(['dpkg-deb', '--raw-extract', $deb, $root])->ok();

        $control = file_get_contents("{$root}/DEBIAN/control");
        self::assertSame(1, preg_match('/^Depends: .*phpapi-(\d{8}), libc6 /m', $control, $api), $control);
        self::assertStringContainsString($api[1], PHP_EXTENSION_DIR);
        $version = strtr(self::versionOf("{$root}/usr/lib/php/{$api[1]}/ocp.so"), '-', '~');
        self::assertStringContainsString("Version: {$version}\n", $control);

        $documents = "{$root}/usr/share/doc/php" . self::SERIES . '-oxide-cache';
        self::assertFileEquals(Env::root('LICENSE'), "{$documents}/copyright");
        self::assertNoticesCover("{$root}/usr/lib/php/{$api[1]}/ocp.so", $documents);

        $ini = '/etc/php/' . self::SERIES . '/mods-available/ocp.ini';
        self::assertSame(['extension' => 'ocp.so'], parse_ini_file($root . $ini));
        self::assertStringEqualsFile("{$root}/DEBIAN/conffiles", "{$ini}\n");
        self::assertStringContainsString(
            'enmod ' . self::SERIES . ' ALL ocp',
            file_get_contents("{$root}/DEBIAN/postinst"),
        );
    }

    public function testALibraryThatThisPhpCannotLoadIsNotPackaged(): void
    {
        $output = Scratch::dir();
        $env = ['OCP_PHP' => PHP_BINARY, 'OCP_EXTENSION' => Env::program('true')];
        $result = Process::run([Env::root('scripts/package'), '--output', $output, 'pie'], $env);

        self::assertSame(1, $result->status);
        self::assertStringContainsString('built for PHP ' . self::SERIES, $result->stderr);
        self::assertSame([], glob("{$output}/*"));
    }

    private static function assertNoticesCover(string $extension, string $folder): void
    {
        $notices = file_get_contents("{$folder}/THIRD-PARTY-NOTICES.txt");

        // A crate that can panic leaves the path of its source in the binary.
        $pattern = '~/registry/src/[\w.-]+/([\w-]+?)-(\d+\.\d+\.\d+[\w.+-]*)/~';
        preg_match_all($pattern, file_get_contents($extension), $paths);
        $inBinary = array_unique(array_map(static fn($name, $version) => "{$name} v{$version}", $paths[1], $paths[2]));
        self::assertNotEmpty(preg_grep('/^rustls v/', $inBinary));
        self::assertSame([], array_diff($inBinary, explode("\n", $notices)));
        self::assertDoesNotMatchRegularExpression('/^(proptest|bindgen|serde_derive|libfuzzer-sys) v/m', $notices);

        // Zstandard's C library lies inside its crate, under a licence of its own.
        self::assertSame(1, preg_match('~^    zstd/LICENSE: text (\d+)$~m', $notices, $text));
        self::assertMatchesRegularExpression("/ Text {$text[1]} =+\n[^=]+Meta Platforms/", $notices);

        $library = trim(Process::run(['rustc', '--print', 'sysroot'])->ok()) . '/share/doc/rust/COPYRIGHT-library.html';
        self::assertSame(is_file($library), is_file("{$folder}/RUST-STANDARD-LIBRARY.html"));
    }

    private static function package(string $kind): string
    {
        $env = ['OCP_PHP' => PHP_BINARY, 'OCP_EXTENSION' => Env::extension()];
        return trim(
            Process::run([Env::root('scripts/package'), '--output', Scratch::dir('my dist'), $kind], $env)->ok(),
        );
    }

    private static function versionOf(string $extension): string
    {
        return Process::run([PHP_BINARY, '-n', '-d', "extension={$extension}", '-r', 'echo Ocp\VERSION;'])->ok();
    }
}
