// The Api, and what is built right on it.
#include "absl/strings/str_join.h"
#include "operator/kubernetes/client/election.h"
#include "operator/kubernetes/client/informer.h"
#include "tests/unit/operator/kubernetes/scripted_api.h"

namespace shoal::kubernetes {
namespace {

using testing::HasSubstr;

TEST(ApiTest, ReadsTheTokenAgainWhenItIsRefused) {
  ScriptedApi script;
  script.Answer(200, Json::object());
  ASSERT_THAT(script.api().Get("/a"), IsOk());
  script.SetToken("second");
  script.Answer(401, {});
  script.Answer(200, Json::object());
  EXPECT_THAT(script.api().Get("/a"), IsOk());
  EXPECT_EQ(script.requests[1].authorization, "Bearer first");
  EXPECT_EQ(script.requests[2].authorization, "Bearer second");
}

TEST(ApiTest, RetriesWhenToldToButNotForEver) {
  ScriptedApi script;
  for (int i = 0; i < 12; ++i) script.Answer({.status = 429, .retry_after = absl::ZeroDuration()});
  script.Answer(200, Json::object());
  EXPECT_THAT(script.api().Get("/a"), FailsWith("429"));
  EXPECT_EQ(script.requests.size(), 10);
  EXPECT_THAT(script.api().Get("/a"), IsOk());
}

TEST(ApiTest, TellsAdmissionsRefusalFromAnInvalidObject) {
  ScriptedApi script;
  script.Answer(400, {{"message", R"(admission webhook "a.example" denied the request: no)"}});
  script.Answer(422,
                {{"message", "ValidatingAdmissionPolicy 'a' with binding 'b' denied request"}});
  script.Answer(422, {{"message", "spec.containers: Required value"}});
  const auto create = [&] { return script.api().Create(kPods, Json::object()).status(); };
  EXPECT_TRUE(absl::IsPermissionDenied(create()));
  EXPECT_TRUE(absl::IsPermissionDenied(create()));
  EXPECT_TRUE(absl::IsInvalidArgument(create()));
}

TEST(ApiTest, TellsATakenNameFromAConflict) {
  ScriptedApi script;
  script.Answer(409, {{"reason", "AlreadyExists"}});
  script.Answer(409, {{"reason", "Conflict"}});
  EXPECT_TRUE(absl::IsAlreadyExists(script.api().Create(kPods, Json::object()).status()));
  EXPECT_THAT(script.api().Delete("/a", "uid-1"), IsOk());
  EXPECT_THAT(script.requests[1].body, HasSubstr(R"("preconditions":{"uid":"uid-1"})"));
}

class InformerTest : public testing::Test {
 protected:
  static Json Object(const std::string& name, const std::string& version = "") {
    return {{"metadata", {{"name", name}, {"resourceVersion", version}}}};
  }

  void Page(const std::vector<std::string>& names, const std::string& next) {
    Json page = {{"metadata", {{"resourceVersion", "10"}, {"continue", next}}}};
    for (const std::string& name : names) page["items"].push_back(Object(name));
    script.Answer(200, page);
  }

  void Stream(const std::vector<std::pair<std::string, Json>>& events) {
    HttpResponse response;
    for (const auto& [type, object] : events)
      response.body += Dump({{"type", type}, {"object", object}}) + "\n";
    script.Answer(response);
  }

  std::string Step() {
    if (!informer.Step().ok()) heard.emplace_back("error");
    return absl::StrJoin(std::exchange(heard, {}), " ");
  }

  ScriptedApi script;
  std::vector<std::string> heard;
  Informer informer{
      script.api(),
      {.path = "/pods",
       .on_present =
           [this](const Json& object) { heard.push_back("+" + ObjectName::Of(object).name); },
       .on_gone = [this](const ObjectName& gone) { heard.push_back("-" + gone.name); },
       .on_listed = [this] { heard.emplace_back("listed"); }}};
};

TEST_F(InformerTest, WatchesFromTheListAndThenFromTheLastVersionSeen) {
  Page({"a"}, "x/y=");
  Page({"b"}, "");
  EXPECT_EQ(Step(), "+a +b listed");
  EXPECT_THAT(script.requests.back().path, HasSubstr("continue=x%2Fy%3D"));

  Stream({{"ADDED", Object("c", "11")},
          {"DELETED", Object("a", "12")},
          {"BOOKMARK", Object("", "20")}});
  EXPECT_EQ(Step(), "+c -a");
  EXPECT_THAT(script.requests.back().path, HasSubstr("resourceVersion=10&"));
  EXPECT_EQ(Step(), "error");
  EXPECT_EQ(Step(), "error");
  EXPECT_THAT(script.requests.back().path, HasSubstr("resourceVersion=20&"));
}

TEST_F(InformerTest, FindsMissedDeletionsInTheNextCompleteList) {
  Page({"a", "b", "c"}, "");
  Step();
  Stream({{"ERROR", {{"code", 410}}}});
  EXPECT_EQ(Step(), "error");
  Page({"a"}, "expired");
  script.Answer(410, {});
  EXPECT_EQ(Step(), "+a error");
  Page({"a", "c"}, "");
  EXPECT_EQ(Step(), "+a +c -b listed");
}

class ElectionTest : public testing::Test {
 protected:
  // Returns whether it then leads.
  bool Campaign(int second, const std::string& holder, int renewal, int answer_to_write = 200) {
    const Json lease = {{"metadata", {{"name", "lease"}}},
                        {"spec", {{"holderIdentity", holder}, {"renewTime", renewal}}}};

    script.requests.clear();
    script.Answer(200, lease);
    if (answer_to_write != 0) script.Answer(answer_to_write, lease);
    EXPECT_THAT(election.Campaign(At(second)), IsOk());
    EXPECT_EQ(script.requests.size(), answer_to_write == 0 ? 1 : 2);
    return election.Leads(At(second));
  }

  static absl::Time At(int second) { return absl::FromUnixSeconds(second); }

  static constexpr int kNoWrite = 0;
  ScriptedApi script;
  Election election{script.api(), {"home", "lease"}, "me"};
};

TEST_F(ElectionTest, WaitsUntilAnothersLeaseHasStoodStill) {
  EXPECT_FALSE(Campaign(0, "other", 1, kNoWrite));
  EXPECT_FALSE(Campaign(100, "other", 2, kNoWrite));
  EXPECT_FALSE(Campaign(114, "other", 2, kNoWrite));
  EXPECT_TRUE(Campaign(118, "other", 2));
}

TEST_F(ElectionTest, LosesARaceForAFreeLease) { EXPECT_FALSE(Campaign(0, "", 1, 409)); }

TEST_F(ElectionTest, StopsLeadingWellBeforeAnotherMayBegin) {
  EXPECT_TRUE(Campaign(0, "", 1));
  EXPECT_THAT(election.Campaign(At(2)), FailsWith("no answer"));
  EXPECT_TRUE(election.Leads(At(2)));
  // It notices at the end of a round: a pause and two calls.
  EXPECT_FALSE(election.Leads(At(0) + Election::kLease - 3 * Election::kRound));
}

}  // namespace
}  // namespace shoal::kubernetes
