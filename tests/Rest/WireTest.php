<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

use OxideCache\Rest\Wire;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\TestCase;

final class WireTest extends TestCase
{
    public static function setUpBeforeClass(): void
    {
        require_once Env::root('php/src/Rest/Wire.php');
    }

    public function testOrdinaryNamesStayAsTheyAre(): void
    {
        foreach (['post_meta', 'a b+c', '100%', '50% off', '<b>', 'größe', '日本語', '🙂', '0'] as $name) {
            self::assertSame($name, Wire::encodeName($name));
        }
    }

    public function testOnlyWhatIsNotPrintableTextIsEscaped(): void
    {
        self::assertSame('a%00b%0A%7F', Wire::encodeName("a\0b\n\x7f"));
        self::assertSame('é%E9', Wire::encodeName("é\xe9"));
        self::assertSame('%ED%A0%80', Wire::encodeName("\xed\xa0\x80"));
        self::assertSame('a%2520b', Wire::encodeName('a%20b'));
    }

    public function testAnyBytesSurviveJson(): void
    {
        mt_srand(Env::seed());
        $pieces = ['%', '%', '2', '5', 'f', 'F', 'é', '日', '🙂', "\xf0", "\xe0", "\xed", "\x80", "\xbf"];
        for ($case = 0; $case < 5000; $case++) {
            $name = '';
            for ($length = mt_rand(1, 8); $length > 0; $length--) {
                $name .= mt_rand(0, 3) === 0 ? chr(mt_rand(0, 255)) : $pieces[array_rand($pieces)];
            }
            $sent = json_decode(json_encode(Wire::encodeName($name), JSON_THROW_ON_ERROR));
            self::assertSame(bin2hex($name), bin2hex(Wire::decodeName($sent)));
        }
    }
}
