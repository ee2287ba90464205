#!/usr/bin/perl
# Runs the benchmark on two inputs at once, each through a shell, and checks the answers. As in SPEC's
# harness, a wrapper command may go in front of the benchmark: it is this script's arguments.
use strict;
use warnings;

my %primes_below = (10000 => 1229, 100000 => 9592);

my %runs;
for my $limit (keys %primes_below) {
    open($runs{$limit}, '-|', 'sh', '-c', qq{"\$@" ./sieve $limit | tail -n 1}, 'sh', @ARGV)
        or die "cannot start a shell: $!\n";
}
for my $limit (sort keys %runs) {
    my $answer = readline($runs{$limit}) // '';
    $answer eq "$primes_below{$limit}\n" or die "sieve $limit: wrong answer\n";
    close($runs{$limit});
    print "sieve $limit: ok\n";
}
