package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// machine is a test environment with an empty PATH and a release server on loopback.
type machine struct {
	installer
	t         *testing.T
	pathDir   string
	published string
	url       string
	requests  atomic.Int32
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t, pathDir: t.TempDir(), published: t.TempDir()}
	m.installer = installer{folder{filepath.Join(t.TempDir(), ".tools"), platform{"darwin", "amd64"}}, io.Discard}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		http.FileServer(http.Dir(m.published)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	t.Setenv("PATH", m.pathDir)
	return m
}

// publish releases an archive that holds a license and the entry, whose content is "NAME VERSION".
func (m *machine) publish(name, version string, k kind, extension, entry string) pin {
	p := pin{test, name, version, k, name + "-pkg",
		release{m.url + "/" + name + "/{version}/", "{Os}_{machine}" + extension, "sums"}}
	pack := map[string]func(*testing.T, [][2]string) []byte{".zip": zipOf, ".tar.gz": tarGzOf}[extension]
	archive := pack(m.t, [][2]string{{"LICENSE", "terms"}, {entry, p.String()}})
	m.republish(p, "Darwin_x86_64"+extension, string(archive))
	m.republish(p, "sums", fmt.Sprintf("%x  Darwin_x86_64%s.sbom\n%x  Darwin_x86_64%[2]s\n",
		sha256.Sum256(nil), extension, sha256.Sum256(archive)))
	return p
}

func (m *machine) republish(p pin, file, content string) {
	require.NoError(m.t, writeFile(filepath.Join(m.published, p.name, p.version, file), content))
}

func (m *machine) script(dir, name, body string) string {
	require.NoError(m.t, os.MkdirAll(dir, 0o750))
	text := "#!/bin/sh\nPATH=/usr/bin:/bin\n" + body + "\n"
	require.NoError(m.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	return text
}

func (m *machine) run(wanted ...pin) error { return m.install(m.t.Context(), wanted) }

func (m *machine) read(parts ...string) string {
	text, err := os.ReadFile(m.path(parts...))
	require.NoError(m.t, err)
	return string(text)
}

func (m *machine) count(dir string) int {
	entries, err := os.ReadDir(m.path(dir))
	require.NoError(m.t, err)
	return len(entries)
}

func zipOf(t *testing.T, files [][2]string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, file := range files {
		entry, err := archive.Create(file[0])
		require.NoError(t, err)
		_, err = io.WriteString(entry, file[1])
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

func tarGzOf(t *testing.T, files [][2]string) []byte {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, file := range files {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := io.WriteString(archive, file[1])
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, compressed.Close())
	return packed.Bytes()
}

func TestReleasesAreInstalledOnce(t *testing.T) {
	m := newMachine(t)
	wanted := []pin{
		m.publish("zipped", "1.0.0", program, ".zip", "zipped"),
		m.publish("tarred", "2.0.0", program, ".tar.gz", "tarred-2.0.0/tarred"),
		m.publish("pet", "3.0.0", provider, ".zip", "terraform-provider-pet_v3.0.0_x5"),
	}
	require.NoError(t, m.run(wanted...))

	assert.Equal(t, "zipped 1.0.0", m.read("bin", "zipped"))
	assert.Equal(t, "tarred 2.0.0", m.read("bin", "tarred"))
	assert.Equal(t, m.path("bin", "tarred"), firstOnPath(m.path("bin", "tarred")), "it is executable")
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		assert.Equal(t, "pet 3.0.0", m.read("providers", host, "hashicorp/pet/3.0.0/darwin_amd64",
			"terraform-provider-pet_v3.0.0"))
		assert.Contains(t, m.read("locks", host, "pet.hcl"), `provider "`+host+`/hashicorp/pet"`)
	}
	assert.Contains(t, m.read("terraformrc"), m.path("providers"))
	assert.NotContains(t, m.read("terraformrc"), "direct")

	require.NoError(t, m.run(wanted...))
	assert.EqualValues(t, 6, m.requests.Load(), "one list of sums and one archive each")
}

func TestAReleaseThatCannotBeTrustedIsNotInstalled(t *testing.T) {
	for want, corrupt := range map[string]func(*machine, *pin){
		"but its makers publish": func(m *machine, p *pin) {
			m.republish(*p, "Darwin_x86_64.zip", string(zipOf(m.t, [][2]string{{"tool", "altered"}})))
		},
		"has no checksum for": func(m *machine, p *pin) { m.republish(*p, "sums", "") },
		"404 Not Found":       func(_ *machine, p *pin) { p.version = "9.9.9" },
		"does not hold it":    func(m *machine, p *pin) { *p = m.publish("tool", "1.0.0", program, ".tar.gz", "other") },
	} {
		t.Run(want, func(t *testing.T) {
			m := newMachine(t)
			p := m.publish("tool", "1.0.0", program, ".zip", "tool")
			corrupt(m, &p)
			assert.ErrorContains(t, m.run(p), want)
			assert.NoFileExists(t, m.path("bin", "tool"))

			require.NoError(t, m.run(m.publish("tool", "1.0.0", program, ".zip", "tool")))
			assert.Equal(t, 1, m.count("packages"), "the next run clears what the failed one left")
		})
	}
}

func TestANewPinReplacesTheOldVersion(t *testing.T) {
	m := newMachine(t)
	for _, version := range []string{"2.0.0", "1.0.0"} {
		require.NoError(t, m.run(
			m.publish("tool", version, program, ".zip", "tool"),
			m.publish("pet", version, provider, ".zip", "terraform-provider-pet_v"+version)))
	}
	assert.Equal(t, "tool 1.0.0", m.read("bin", "tool"))
	assert.Equal(t, 1, m.count("packages"))
	assert.Equal(t, 1, m.count("providers/registry.opentofu.org/hashicorp/pet"))
}

func TestWhatIsDamagedOrUnfinishedIsInstalledAgain(t *testing.T) {
	m := newMachine(t)
	p := m.publish("tool", "1.0.0", program, ".zip", "tool")
	require.NoError(t, m.run(p))
	for _, damage := range []func() error{
		func() error { return os.Truncate(m.path("bin", "tool"), 3) },
		func() error { return os.RemoveAll(m.path("packages")) },
		func() error { return os.Rename(m.path("receipts", "tool"), m.path("receipts", "tool.new")) },
	} {
		require.NoError(t, damage())
		require.False(t, m.has(p))
		require.NoError(t, m.run(p))
		assert.Equal(t, "tool 1.0.0", m.read("bin", "tool"))
	}
}

func TestSimultaneousRunsDownloadOnce(t *testing.T) {
	m := newMachine(t)
	p := m.publish("tool", "1.0.0", program, ".zip", "tool")
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() { assert.NoError(t, m.run(p)) })
	}
	runs.Wait()
	assert.EqualValues(t, 2, m.requests.Load())
}

func TestAWaitingRunCanBeInterrupted(t *testing.T) {
	m := newMachine(t)
	unlock, err := m.lock(t.Context(), nil)
	require.NoError(t, err)
	defer unlock()

	ctx, interrupt := context.WithCancel(t.Context())
	_, err = m.lock(ctx, interrupt)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestPathServesOnlyThePinnedVersion(t *testing.T) {
	m := newMachine(t)
	shims := filepath.Join(m.pathDir, "shims")
	t.Setenv("PATH", strings.Join([]string{m.path("bin"), shims, m.pathDir}, ":"))
	m.script(shims, "fits", "echo shim v1.0.0")
	fits := m.script(m.pathDir, "fits", "echo Fits v1.0.0 built with go1.26.0")
	m.script(m.pathDir, "beta", "echo Beta v1.0.0-beta1")
	wanted := []pin{
		m.publish("fits", "1.0.0", program, ".zip", "fits"),
		m.publish("beta", "1.0.0", program, ".zip", "beta"),
	}

	require.NoError(t, m.run(wanted...))
	assert.Equal(t, fits, m.read("bin", "fits"))
	assert.Equal(t, "beta 1.0.0", m.read("bin", "beta"))

	m.script(m.pathDir, "fits", "echo Fits v1.1.0")
	require.NoError(t, m.run(wanted...))
	assert.Equal(t, "fits 1.0.0", m.read("bin", "fits"), "an upgrade on PATH is noticed")
}

func TestCondaGetsOneCallOnOneChannel(t *testing.T) {
	m := newMachine(t)
	m.script(m.pathDir, "mamba", `pet="$5/plugins/registry.terraform.io/hashicorp/pet/3.0.0/darwin_amd64"
mkdir -p "$5/bin" "$pet"
echo conda > "$pet/terraform-provider-pet_v3.0.0"
echo "$@" > "$5/bin/tool"`)

	require.NoError(t, m.run(
		m.publish("tool", "1.0.0", program, ".zip", "tool"), m.publish("pet", "3.0.0", provider, ".zip", "unused")))
	assert.Contains(t, m.read("bin", "tool"), "--override-channels --channel conda-forge tool-pkg==1.0.0 pet-pkg==3.0.0\n")
	assert.Zero(t, m.requests.Load())
}

func TestTheOldestVersionIsInstalledBesideTheCurrentOne(t *testing.T) {
	both := func(m *machine) []pin {
		old := m.publish("tool", "1.0.0", program, ".zip", "tool")
		old.name += oldest
		return []pin{m.publish("tool", "2.0.0", program, ".zip", "tool"), old}
	}
	m := newMachine(t)
	require.NoError(t, m.run(both(m)...))
	assert.Equal(t, "tool 2.0.0", m.read("bin", "tool"))
	assert.Equal(t, "tool 1.0.0", m.read("bin", "tool-oldest"))

	m = newMachine(t)
	m.script(m.pathDir, "mamba", `mkdir -p "$5/bin"; echo "$@" > "$5/bin/tool"`)
	require.NoError(t, m.run(both(m)...))
	assert.Contains(t, m.read("bin", "tool"), "conda-forge tool-pkg==2.0.0\n")
	assert.Contains(t, m.read("bin", "tool-oldest"), "conda-forge tool-pkg==1.0.0\n")
}

func TestReleasesServeWhatCondaCannot(t *testing.T) {
	m := newMachine(t)
	var said strings.Builder
	m.progress = &said
	m.script(m.pathDir, "conda", "echo nothing provides it; exit 1")

	require.NoError(t, m.run(m.publish("tool", "1.0.0", program, ".zip", "tool")))
	assert.Equal(t, "tool 1.0.0", m.read("bin", "tool"))
	assert.Contains(t, said.String(), "nothing provides it")
}

func TestAMachineThatCannotServeIsToldWhy(t *testing.T) {
	m := newMachine(t)
	assert.ErrorContains(t, m.run(pin{test, "tool", "1.0.0", nodeProgram, "tool", release{}}), "install Node.js")
	m.platform = platform{"linux", "riscv64"}
	assert.ErrorContains(t, m.run(), "not for linux_riscv64")
}

func TestTheDemoInstallsOnlyWhatItNeeds(t *testing.T) {
	wanted, err := pinsOf(demo)
	require.NoError(t, err)
	var names []string
	for _, p := range wanted {
		names = append(names, p.name)
	}
	assert.Equal(t, []string{"tofu", "local", "random"}, names)

	_, err = pinsOf("all")
	assert.ErrorContains(t, err, "choose one of [demo test bench]")
}

func TestAGoProgramIsBuiltAtItsVersionUnderItsOwnName(t *testing.T) {
	m := newMachine(t)
	m.script(m.pathDir, "micromamba", `echo asked > "${0%/*}/conda"`)
	m.script(m.pathDir, "go", `echo "$@" > "$GOBIN/peer"`)

	require.NoError(t, m.run(pin{bench, "peer-bench", "1.2.3", goProgram, "example.com/peer", release{}}))
	assert.Equal(t, "install example.com/peer@v1.2.3\n", m.read("bin", "peer-bench"))
	assert.NoFileExists(t, filepath.Join(m.pathDir, "conda"))
}

func TestAGroupIncludesOnlyThoseBeforeIt(t *testing.T) {
	for g, want := range map[group][]group{demo: {demo}, test: {demo, test}, bench: {demo, test, bench}} {
		chosen, err := pinsOf(g)
		require.NoError(t, err)
		var got []group
		for _, p := range chosen {
			if !slices.Contains(got, p.group) {
				got = append(got, p.group)
			}
		}
		assert.ElementsMatch(t, want, got, g)
	}
}
