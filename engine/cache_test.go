package engine

import "testing"

func TestCacheSparesASecondSearchTheIndexesAndTheBatch(t *testing.T) {
	cache := must(NewCache(1 << 20)).(*lazyCache)
	defer cache.Close()
	f := newFixture(t, Config{})
	f.options.Cache = cache
	f.fill(600, 20_000)
	f.reopen()
	if _, ok := cache.Get(1); ok || cache.inner != nil {
		t.Fatal("the cache started before it had anything to hold")
	}
	search := func() {
		if found, _, err := f.FindTime(1300, f.End()).Run(); found.Offset != 299 {
			t.Fatalf("found %+v, %v", found, err)
		}
	}
	cold := f.cost(search)
	cache.inner.Wait()
	if warm := f.cost(search); cold.BytesRead-warm.BytesRead < 20_000+512*(8+12) {
		t.Fatalf("cold it cost %+v, and warm %+v", cold, warm)
	}
}
