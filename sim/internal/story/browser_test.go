//go:build interop

package story

import (
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kbench/kbench/internal/browsertest"
)

// visitor is added to the page. It uses the controls as a person would, and notes
// what is on show after each.
const visitor = `<script>
const all = query => [...document.querySelectorAll(query)].map(e => e.textContent), seen = [];
const note = () => seen.push({
  Position: all('#position')[0], Caption: all('#caption')[0], Row: all('tr[aria-current] td:last-child')[0], Roles: all('.role'),
  Numbers: all('.numbers'), Lost: all('.track .lost:not(.dropped)'), Dropped: all('.track .dropped'), Images: document.images.length,
});
const press = key => { dispatchEvent(new KeyboardEvent('keydown', {key})); note(); };
note();
press('Home');
while (!document.querySelector('#next').disabled) { document.querySelector('#next').click(); note(); }
press('ArrowRight');
press('ArrowLeft');
document.querySelector('#back').click(); note();
document.querySelector('tbody tr').click(); note();
document.body.append(Object.assign(document.createElement('output'), {textContent: JSON.stringify(seen)}));
</script>`

type sight struct {
	Position, Caption, Row        string
	Roles, Numbers, Lost, Dropped []string
	Images                        int
}

func visit(t *testing.T, s *Story, fragment string) (seen []sight) {
	dom := browsertest.Render(t, pageOf(t, s)+visitor, fragment)
	output := regexp.MustCompile(`<output>(.*)</output>`).FindStringSubmatch(dom)
	if output == nil {
		t.Fatalf("the visitor left no notes:\n%s", dom)
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(output[1])), &seen); err != nil {
		t.Fatal(err)
	}
	return seen
}

func TestSteppingThroughThePageInChromium(t *testing.T) {
	s := Tell(parse(t, scripted))
	seen, last := visit(t, s, "3"), len(s.beats)-1
	want := []int{2}
	for i := range s.beats {
		want = append(want, i)
	}
	if want = append(want, last, last-1, last-2, 0); len(seen) != len(want) {
		t.Fatalf("%d sights, want %d: %+v", len(seen), len(want), seen)
	}
	for i, got := range seen {
		if text := s.beats[want[i]].text; got.Caption != text || got.Row != text || got.Images > 0 {
			t.Errorf("sight %d is %+v, want the step %q", i, got, text)
		}
	}
	at := func(phrase string) sight {
		i := slices.IndexFunc(seen, func(got sight) bool { return strings.Contains(got.Caption, phrase) })
		if i < 0 {
			t.Fatalf("no step says %q", phrase)
		}
		return seen[i]
	}
	lost := []string{"2 · e0", "3 · e0", "4 · e0"}
	if got := at("writes offsets 2 to 4"); got.Roles[0] != "leader" || !slices.Equal(got.Lost, lost) ||
		!strings.HasPrefix(got.Numbers[0], "epoch 0 · ISR 1,2,3 · log end 5 · HW 2 · synced ") {
		t.Errorf("after the write: %+v", got)
	}
	if got := at("kill -9"); !slices.Equal(got.Roles, []string{"down", "follower", "follower"}) {
		t.Errorf("after the kill: %+v", got)
	}
	if got := at("truncates"); got.Roles[1] != "leader" || len(got.Lost) > 0 || !slices.Equal(got.Dropped, lost) {
		t.Errorf("after the truncation: %+v", got)
	}
}
